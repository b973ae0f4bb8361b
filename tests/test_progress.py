import time

from taxosim.progress import Progress


def test_plain_lines_tell_the_wait_and_then_the_time_left(capsys, monkeypatch):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    progress = Progress("study", visible=True)
    progress.update(400, 1400, note="3 jobs waiting in the queue")
    # Neither the hour in the queue nor the samples of an earlier driver count for the rate.
    for now, done in [(3600, 410), (3601, 420), (3900, 709)]:  # noqa: B007
        progress.update(done, 1400, failed=1)
    assert capsys.readouterr().err.splitlines() == [
        "study: 400 of 1,400 samples done, 3 jobs waiting in the queue",
        "study: 411 of 1,400 samples done, 1 with a failure",
        "study: 710 of 1,400 samples done, 1 with a failure, 1.00/s, 11m 32s left",
    ]
