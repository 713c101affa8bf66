"""Six STS3215 servos in software, and a pseudo-terminal on which they speak their serial protocol."""

import os
import select
import tty
from contextlib import contextmanager
from threading import Event, Thread

PING, READ, WRITE, SYNC_READ, SYNC_WRITE = 1, 2, 3, 0x82, 0x83
MODEL, LEAST, MOST, TORQUE, GOAL, PRESENT = 3, 9, 11, 40, 42, 56
IDS = range(1, 7)
RANGES = [(700, 3400), (900, 3100), (500, 3700), (800, 3300), (0, 4095), (2000, 3173)]
"""Each servo's calibrated range in ticks."""


class Servos:
    """`move` gives the ticks to which goals lead in one period. `fault` may spoil the n-th reading."""

    def __init__(self, ticks, move, fault=lambda count, ticks: ticks):
        self.memory = {servo: bytearray(128) for servo in IDS}
        self._move, self._fault = move, fault
        self.ticks, self.goals, self.writes, self.readings = list(ticks), [], 0, 0
        self.goals_when_switched_on = None
        for servo, (least, most) in zip(IDS, RANGES, strict=True):
            for address, value in ((MODEL, 777), (LEAST, least), (MOST, most), (GOAL, least)):
                self.memory[servo][address : address + 2] = value.to_bytes(2, "little")

    @property
    def goal(self):
        return [int.from_bytes(self.memory[servo][GOAL : GOAL + 2], "little") for servo in IDS]

    @property
    def are_on(self):
        return all(self.memory[servo][TORQUE] for servo in IDS)

    def write(self, address, data_by_servo):
        self.writes += 1
        for servo, data in data_by_servo.items():
            self.memory[servo][address : address + len(data)] = data
        if self.are_on and self.goals_when_switched_on is None:
            self.goals_when_switched_on = self.goal
        if address == GOAL and self.are_on:
            self.goals.append(self.goal)
            self.ticks = self._move(self.goal)

    def sense(self):
        """The ticks that they report, or None if they are silent."""
        self.readings += 1
        ticks = self._fault(self.readings, self.ticks)
        for servo, tick in zip(IDS, ticks or (), strict=False):
            self.memory[servo][PRESENT : PRESENT + 2] = tick.to_bytes(2, "little")
        return ticks

    def answer(self, servo, instruction, body):
        """The status packets for one instruction packet."""
        if instruction == SYNC_WRITE:
            rows = [body[first : first + body[1] + 1] for first in range(2, len(body), body[1] + 1)]
            self.write(body[0], {row[0]: row[1:] for row in rows})
            return b""
        if instruction == WRITE:
            self.write(body[0], {servo: body[1:]})
        if instruction in (PING, WRITE):
            return status(servo, b"")
        if body[0] == PRESENT and self.sense() is None:
            return b""
        asked = body[2:] if instruction == SYNC_READ else [servo]
        return b"".join(status(each, self.memory[each][body[0] : body[0] + body[1]]) for each in asked)


def status(servo, data):
    packet = bytes([servo, len(data) + 2, 0, *data])
    return b"\xff\xff" + packet + bytes([~sum(packet) & 0xFF])


@contextmanager
def serial_port(servos):
    """The path of a port with these servos on it."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    stop = Event()

    def serve():
        waiting = b""
        while not stop.is_set():
            if select.select([ours], [], [], 0.05)[0]:
                waiting += os.read(ours, 4096)
            while len(waiting) > 3 and len(waiting) >= (size := waiting[3] + 4):
                packet, waiting = waiting[:size], waiting[size:]
                assert packet[:2] == b"\xff\xff" and sum(packet[2:]) & 0xFF == 0xFF
                os.write(ours, servos.answer(packet[2], packet[4], packet[5:-1]))

    (thread := Thread(target=serve)).start()
    try:
        yield os.ttyname(theirs)
    finally:
        stop.set()
        thread.join()
        os.close(ours)
        os.close(theirs)
