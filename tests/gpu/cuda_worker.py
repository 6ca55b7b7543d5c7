"""The real worker, with the fault that RAILSIGHT_TEST_FAULT names."""

import os

import torch

from railsight.gpu import engine, programs, worker

ASSERT_AT_REQUEST = 11


def plant_a_device_side_assert():
    run, requests = engine.Engine.run, []

    def failing(self, request):
        requests.append(request)
        if len(requests) == ASSERT_AT_REQUEST:
            torch.zeros(4, device="cuda")[torch.full((1,), 99, device="cuda")] = 1
        return run(self, request)

    engine.Engine.run = failing


def plant_a_host_read():
    for program in (programs.FusedProgram, programs.SeeProgram):
        program.body = lambda self, body=program.body: (body(self), self.output[0].item())


if __name__ == "__main__":
    {"assert": plant_a_device_side_assert, "capture": plant_a_host_read}.get(os.environ["RAILSIGHT_TEST_FAULT"], int)()
    worker.main()
