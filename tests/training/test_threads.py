import pytest
import torch

from sparring.training.threads import ThreadCount


@pytest.mark.parametrize(
    ("shared_s", "expected"),
    [
        (0.6, [1] * 3 + [2] * 17),
        (0.95, [1] * 3 + [2, 1, 1, 1, 1, 1] * 2 + [2, 1, 1, 1, 1]),  # 0.1 s over 85%, so it pauses for 5
    ],
)
def test_a_second_thread_is_kept_only_while_it_helps(shared_s, expected):
    before, now, used = torch.get_num_threads(), 0.0, []
    threads = ThreadCount(lambda: 2, lambda: now)
    for _ in expected:
        threads.before_pass()
        used.append(torch.get_num_threads())
        now += 1.001 if used[-1] == 1 else shared_s
    torch.set_num_threads(before)
    assert used == expected
