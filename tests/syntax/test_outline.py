import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from satchel.text.syntax import Symbol, outline, supported

SOURCES = {
    "shop.py": (
        """\
LIMIT = 3
scratch = []

@dataclass
class Cart:
    async def total(self):
        def add(item):
            return item
        return 0

def 结账(cart):
    pass
""",
        [
            "1-1 constant LIMIT",
            "5-9 class Cart",
            "  6-9 method total",
            "    7-8 function add",
            "11-12 function 结账",
        ],
    ),
    "shop.js": (
        """\
const LIMIT = 3;
export const total = (cart) => {
  const local = 1;
};
class Cart {
  add(item) {}
  clear = () => {};
}
module.exports.pay = function () {};
describe("cart", () => {
  it.each([1])("adds %d", () => {});
});
export default function () {}
""",
        [
            "1-1 constant LIMIT",
            "2-4 function total",
            "5-8 class Cart",
            "  6-6 method add",
            "  7-7 method clear",
            "9-9 function module.exports.pay",
            "10-12 test cart",
            "  11-11 test adds %d",
            "13-13 function default",
        ],
    ),
    "shop.ts": (
        """\
export interface Priced {
  price(): number;
}
type Id = string;
enum Size { Small }
@Injectable()
abstract class Cart<T> {
  abstract add(item: T): void;
}
namespace Till {
  export function open(): void {}
}
""",
        [
            "1-3 interface Priced",
            "  2-2 method price",
            "4-4 type Id",
            "5-5 enum Size",
            "7-9 class Cart",
            "  8-8 method add",
            "10-12 module Till",
            "  11-11 function open",
        ],
    ),
    "Shop.tsx": (
        "export function Shop() {\n  return <Cart items={[]} />;\n}\n",
        ["1-3 function Shop"],
    ),
    "shop.go": (
        """\
package shop

const (
\tLimit = 3
)
var ErrEmpty = errors.New("empty")
type Cart struct{}
type Priced interface {
\tPrice() int
}
func (c *Cart) Add() {
\tconst local = 1
}
func New() *Cart { return nil }
""",
        [
            "4-4 constant Limit",
            "6-6 variable ErrEmpty",
            "7-7 struct Cart",
            "8-10 interface Priced",
            "  9-9 method Price",
            "11-13 method Add",
            "14-14 function New",
        ],
    ),
    "shop.rs": (
        """\
const LIMIT: u8 = 3;
#[derive(Debug)]
pub struct Cart;
trait Priced {
    fn price(&self) -> u8;
}
impl Priced for Cart {
    fn price(&self) -> u8 { 0 }
}
mod tests {
    fn adds() {}
}
""",
        [
            "1-1 constant LIMIT",
            "3-3 struct Cart",
            "4-6 trait Priced",
            "  5-5 method price",
            "7-9 impl Cart",
            "  8-8 method price",
            "10-12 module tests",
            "  11-11 function adds",
        ],
    ),
    "Cart.java": (
        """\
public class Cart {
    private static final int LIMIT = 3;
    private int size;
    Cart() {}
    @Override
    public String toString() {
        return "";
    }
    record Item(int price) {}
}
""",
        [
            "1-10 class Cart",
            "  2-2 constant LIMIT",
            "  4-4 method Cart",
            "  6-8 method toString",
            "  9-9 class Item",
        ],
    ),
    "shop.c": (
        """\
#define LIMIT 3
struct cart { int size; };
typedef int (*visit)(struct cart *);
int total(struct cart *cart);
static char **
names(void) {
    struct cart local;
}
""",
        [
            "1-1 constant LIMIT",
            "2-2 struct cart",
            "3-3 type visit",
            "4-4 function total",
            "5-8 function names",
        ],
    ),
    "shop.md": (
        """\
---
# a YAML comment
title: Shop
---
# Shop #
````md
```sh
# a shell comment
```
````
### Using C#
#hashtag

Prices
------
- a list
---
# 结账
""",
        [
            "5-17 heading Shop",
            "  11-13 heading Using C#",
            "  14-17 heading Prices",
            "18-18 heading 结账",
        ],
    ),
}


def drawn(symbols):
    return [f"{'  ' * s.depth}{s.line}-{s.end_line} {s.kind} {s.name}" for s in symbols]


def names(path, text):
    return [symbol.name for symbol in outline(path, text)]


@pytest.mark.parametrize("path", SOURCES)
def test_outline(path):
    text, expected = SOURCES[path]
    assert drawn(outline(path, text)) == expected


@pytest.mark.parametrize("path", SOURCES)
def test_a_file_saved_on_windows_has_the_same_outline(path):
    text = SOURCES[path][0]
    saved = "\ufeff" + text.replace("\n", "\r\n")
    assert outline("C:\\src\\" + path.upper(), saved) == outline(path, text)


def test_a_signature_is_the_first_line_cut_short():
    line = f"def wide({', '.join(f'a{n}' for n in range(99))}): pass"
    assert outline("a.py", f"if True:\n    {line}\n") == [
        Symbol("wide", "function", 2, 2, 0, line[:160])
    ]


@pytest.mark.parametrize("path", ["notes.txt", "Makefile", "", "src.py/data"])
def test_an_unknown_language_has_no_outline(path):
    assert not supported(path)
    assert outline(path, "def f(): pass") == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "        return 1\n\n    def whole(self):\n        pass\n\n    def cut(self, a,"),
        ("a.py", "def broken(:\n    pass\n\ndef whole():\n    pass\n"),
        ("a.go", "\treturn nil\n}\n\nfunc whole() {\n}\n\nfunc cut() {\n\tif x {"),
        ("a.ts", "  }\n}\nfunction whole() {}\nclass Cut {\n  a() {"),
        ("a.ts", "export class Cut {\n  whole(): void {\n  }\n  cut() {\n    if (a) {\n"),
        ("a.java", "  }\n  void whole() {}\n  void cut() {"),
        ("a.rs", "    }\n}\nfn whole() {}\nimpl Cut {"),
    ],
)
def test_a_fragment_keeps_its_whole_definitions(path, text):
    assert "whole" in names(path, text)


def test_only_line_feeds_count_as_line_ends():
    text = "# \ud800 \u2028 \f\ndef f(a='\udfff'): pass\n"
    assert outline("a.py", text) == [Symbol("f", "function", 2, 2, 0, "def f(a='\udfff'): pass")]


def test_a_heading_in_a_quote_is_no_part_of_the_outline():
    assert drawn(outline("a.md", "a\rb\n# Own\n> # Quoted\n")) == ["2-3 heading Own"]


def test_deep_nesting():
    text = f"const deep = {'[' * 20_000}{']' * 20_000};\nfunction after() {{}}"
    assert names("a.js", text) == ["deep", "after"]


def test_a_long_file():
    symbols = outline("a.py", "".join(f"def f{n}():\n    pass\n" for n in range(3000)))
    assert [symbol.line for symbol in symbols] == list(range(1, 6000, 2))


def test_threads_agree():
    paths = list(SOURCES) * 20
    with ThreadPoolExecutor(8) as pool:
        outlines = pool.map(lambda path: drawn(outline(path, SOURCES[path][0])), paths)
    assert list(outlines) == [SOURCES[path][1] for path in paths]


def test_import_loads_no_grammar():
    code = "import sys, satchel.text.syntax; print([m for m in sys.modules if 'sitter_' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(list(SOURCES)), st.integers(0, 300), st.integers(0, 300), st.text())
def test_any_damage_gives_symbols_that_point_into_the_text(path, start, end, junk):
    source = SOURCES[path][0]
    text = source[:start] + junk + source[end:]
    lines = text.split("\n")
    assert supported(path)
    for symbol in outline(path, text):
        assert 1 <= symbol.line <= symbol.end_line <= len(lines)
        assert symbol.signature in lines[symbol.line - 1]


def test_a_huge_text_is_read_only_up_to_its_last_whole_line_in_bounds():
    text = f"function early() {{}}\n{'1,' * 600_000}1\nfunction late() {{}}\n"
    assert [symbol.name for symbol in outline("a.js", text)] == ["early"]
