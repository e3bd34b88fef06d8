import pytest

from satchel.inside.read_only import files_read_by


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("grep -rn needle /a", ["/a"]),
        ("grep -n -A 3 'x|y; $z' /a/*.txt '/b c' | head -20", ["/a/*.txt", "/b c"]),
        ('grep -iE "a.*\\bb" /a | tail -n 5 | wc -l', ["/a"]),
        ("cat /a | grep x /b", ["/a", "/b"]),
        ("cat /a; touch b", []),
        ("cat /a && touch b", []),
        ("cat /a\ntouch b", []),
        ("cat /a > b", []),
        ("cat /a | sh", []),
        ('grep "$(touch b)" /a', []),
        ("cat /a/{..,x}/b", []),
        ("cat /a/.*/b", []),
        ("grep -f /b /a", []),
        ("grep * /a", []),
        ("cat /a | grep -r x", []),
        ("X=1 cat /a", []),
        ("", []),
    ],
)
def test_only_a_plain_read_names_its_files(command, files):
    assert files_read_by(command) == files
