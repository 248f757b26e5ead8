"""A `.env` file gives its variables, or is refused: no address is lost in silence."""

import pytest

from omh_lib.common.dotenv_file import read_dotenv
from omh_lib.errors import UsageError

NAMES = KEY, URL = "OPENAI_API_KEY", "OPENAI_BASE_URL"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_only_the_names_asked_for_are_read(tmp_path, encoding):
    lines = [f'export {KEY} = "k" # ours', f"# {URL}=old", "AT=x", f"AZURE_{KEY}=${{{KEY}}}", f"{URL}=http://${{AT}}"]
    (path := tmp_path / ".env").write_text("\r\n".join(lines), encoding)
    assert read_dotenv(path, NAMES) == {KEY: "k", URL: "http://x"}


def test_no_file_a_folder_and_an_empty_value_give_nothing(tmp_path):
    (tmp_path / "empty").write_text(f"{URL}= # none\n")
    assert [read_dotenv(path, NAMES) for path in (tmp_path / "absent", tmp_path, tmp_path / "empty")] == [{}] * 3


@pytest.mark.parametrize(
    "content",
    [
        f"{KEY}=abcdefghi\r\n".encode() + f"{URL}=http://127.0.0.1:9999/v1\r\n".encode("utf-16-le"),
        f"{URL}=http://x\r\n".encode("utf-16"),
    ],
)
def test_what_powershell_wrote_is_refused(tmp_path, content):
    (path := tmp_path / ".env").write_bytes(content)
    with pytest.raises(UsageError, match=r"UTF-16.*PowerShell.*Save it as UTF-8"):
        read_dotenv(path, NAMES)


@pytest.mark.parametrize(
    "slip",
    [
        f"{URL}: http://hidden",
        f"{URL}:http://hidden",
        f"set {URL}=http://hidden",
        f"{URL.lower()}=http://hidden",
        f'{URL}="http://hidden',
        f'$env:{URL}="http://hidden"',
        f"\ufeff{URL}=http://hidden",
        f"{URL}=${{NEVER_SET}}",
        f"{URL}=http://hidden\n{URL}=",
        f"A=hidden{URL}=http://x",
        f'A="hidden\n{URL}=http://x\nB="b"',
        f'A="hidden\n{URL}=http://x\nB=5"',
        "http://hidden",
    ],
)
def test_a_mistyped_line_is_named_but_not_quoted(tmp_path, slip):
    (path := tmp_path / ".env").write_text(f"# {KEY}=old\nB=b\n\n{slip}\n{KEY}=k\n")
    with pytest.raises(UsageError, match=r"line 4, .*=value") as refused:
        read_dotenv(path, NAMES)
    assert "hidden" not in str(refused.value)
