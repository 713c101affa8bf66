import pytest
import torch


@pytest.fixture
def one_thread():
    """As in training. On a busy machine, torch's threads wait on one another for minutes."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
