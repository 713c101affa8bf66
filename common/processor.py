"""What the machine's processor is, as far as Linux tells. It imports no torch."""

import platform
from pathlib import Path


def processor_name() -> str:
    # On Linux, platform.processor() gives no more than the architecture.
    return _about("model name") or platform.processor() or platform.machine()


def favours_onednn() -> bool:
    """torch multiplies matrices with Intel's MKL, which leaves the AVX-512 of AMD's processors unused."""
    return _about("vendor_id") == "AuthenticAMD" and "avx512f" in _about("flags").split()


def _about(key: str) -> str:
    info = Path("/proc/cpuinfo")
    lines = (line.partition(":") for line in (info.read_text().splitlines() if info.exists() else []))
    return next((value.strip() for name, _, value in lines if name.strip() == key), "")
