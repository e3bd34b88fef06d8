import pytest

from satchel.text.syntax import language, outline, structure, uses


@pytest.mark.parametrize(
    ("path", "text", "qualified", "first_line"),
    [
        ("a.py", "class A:\n  x = 1  # of x\n  @b(\n  )\n  def f(): pass", "A.f", 3),
        ("a.py", "# licence\n\n# why\ndef f(): pass", "f", 3),
        ("a.py", "class A:\n  # why\n  def f(): pass", "A.f", 2),
        ("a.ts", "x;\n/** why\n */\nexport const f = () => 1", "f", 2),
        ("a.ts", "class A {\n  @Get()\n  f() {}\n}", "A.f", 2),
        ("a.go", "package a\n// why\nfunc (s *Set[T]) Add() {}", "Set.Add", 2),
        ("a.rs", "impl<T> A<T> {\n  /// why\n  #[inline]\n  fn f() {}\n}", "A.f", 2),
        ("A.java", "class A {\n  /** why */\n  @Override\n  void f() {}\n}", "A.f", 2),
        ("a.c", "int x; /* of x */\n/* why */\nint f(void) {}", "f", 2),
    ],
)
def test_a_definition_has_its_owners_decorators_and_comment(path, text, qualified, first_line):
    definitions = structure(path, text).definitions
    assert (definitions[-1].qualified, definitions[-1].first_line) == (qualified, first_line)
    assert [definition.symbol for definition in definitions] == outline(path, text)


@pytest.mark.parametrize(
    ("path", "text", "name", "lines"),
    [
        ("a.py", "def f(): f()\n# f\n'f'\nf'{f}'\nff, x.f\n", "f", [1, 4, 5]),
        ("a.py", "\ufeffdef 总价(): pass\r\n总价格\r\n总价()\r\n", "总价", [3]),
        ("a.ts", "class T {}\nlet a: T\n`T`\nx = { T }\n$T", "T", [2, 4]),
        ("a.rs", 'fn f() {}\nfn g() { println!("f", \nf()); }', "f", [3]),
    ],
)
def test_uses_are_identifiers(path, text, name, lines):
    assert uses(path, text, name) == lines


def test_imports_are_found_at_any_depth():
    text = "def f():\n    from ..a import b as c, d\n    import e.f\n'import g'\n"
    assert structure("a.py", text).imports == ["..a:b", "..a:d", "e.f"]


def test_markdown_is_no_programming_language():
    assert (language("A.PY"), language("a.md")) == ("python", None)
    assert structure("a.md", "# Title").definitions == []
