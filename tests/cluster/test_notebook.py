"""The docs' Python example, in a real Jupyter kernel and with a real source."""

import re
from pathlib import Path

from jupyter_client.manager import run_kernel

from comparisons import save_digits
from headstart.running import WORKFLOW


def test_the_docs_example_runs_in_a_notebook(workdir):
    save_digits(Path("photos"), slice(15))
    save_digits(Path("new"), slice(15, 18))
    cells = re.findall(r"(?s)```python\n(.*?)```", (WORKFLOW / "docs/python.md").read_text())
    messages = []
    with run_kernel() as kernel:
        for cell in cells:
            reply = kernel.execute_interactive(cell, output_hook=messages.append, timeout=900)
            assert reply["content"]["status"] == "ok", reply["content"]
    shown = [each["content"]["data"] for each in messages if each["msg_type"] == "execute_result"]
    assert "<p>Accuracy to expect" in shown[0]["text/html"]
    assert "fünf &lt;b&gt;" in shown[1]["text/html"]
    assert any("Saved a probe" in each["content"].get("text", "") for each in messages)
