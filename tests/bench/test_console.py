from bench import console


def test_a_log_gets_a_line_now_and_then(capsys, monkeypatch):
    clock = [console._last_line]
    monkeypatch.setattr(console.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(console, "_last_line", clock[0])
    for _ in console.track(range(10), "Training", 10):
        clock[0] += 0.3 * console.LOG_SECONDS
    assert capsys.readouterr().out.splitlines() == ["Training: 40%", "Training: 80%"]
