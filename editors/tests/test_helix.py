"""The manual's set-up for Helix, typed into on a terminal."""

import os
import re
import shutil
from pathlib import Path

import pexpect
import pytest

MANUAL = Path(__file__).parents[2] / "docs/editors.md"
CARDS = {
    "shop.yaml": "name: shop\r\ntools:\r\n- name: pay\r\n  args: [amount]\r\n"
    "  rules: [{reason: r, require: size('😀') < args.amont}]\r\n",
    "shop.json": """{"name": "shop", "tools": [{"name": "pay", "args": ["amount"],
"rules": [{"reason": "r", "require": "size('😀') < args.amont"}]}]}\n""",
}


@pytest.mark.skipif(not shutil.which("hx"), reason="Helix is not installed")
@pytest.mark.parametrize("name", CARDS)
def test_a_mistake_is_shown_and_completion_mends_it(name, tmp_path):
    (tmp_path / "helix").mkdir()
    set_up = re.search("```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    (tmp_path / "helix/languages.toml").write_text(set_up)
    card = tmp_path / name
    card.write_bytes(CARDS[name].encode())
    env = os.environ | {
        "PATH": f"{Path(os.environ['CAPCARD']).parent}:{os.environ['PATH']}",
        "TERM": "xterm-256color",
        "XDG_CONFIG_HOME": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path),
    }
    with pexpect.spawn("hx", [name], cwd=tmp_path, env=env, dimensions=(40, 200)) as helix:
        helix.expect("●".encode())
        # The first diagnostic is selected, and typed over.
        helix.send("]dcargs.a")
        helix.expect("amount.*field")
        helix.send("\t\r")
        helix.send("\x1b")
        helix.expect("NOR")
        helix.send(":wq\r")
        helix.expect(pexpect.EOF)
    assert card.read_bytes().decode() == CARDS[name].replace("amont", "amount")
