import base64
import json
import random
from pathlib import Path

import pytest
from support.provider import tokens_in

from satchel.text.tokens import count

NOISE = random.Random(1).randbytes(3_000)
RECORDS = [{"id": n, "name": f"user{n}", "tags": ["new", "paid"]} for n in range(50)]
TEXTS = {
    "code": Path(json.decoder.__file__).read_text(),
    "prose": json.__doc__,
    "log": (Path(__file__).parent / "distill" / "outputs" / "jest_syntax.txt").read_text(),
    "JSON": json.dumps(RECORDS),
    "base64": base64.b64encode(NOISE).decode(),
    "hex": NOISE.hex(),
    "Chinese": "测试失败了,因为配置文件里缺少数据库的地址。请先检查环境变量,然后重新运行。",
    "Japanese": "設定ファイルにデータベースの場所がないため、テストは失敗しました。",
    "Korean": "설정 파일에 데이터베이스 주소가 없어서 테스트가 실패했습니다.",
    "Russian": "Тест не прошёл, потому что в файле настроек нет адреса базы данных.",
    "Amharic": "ፋይሉን መክፈት አልተቻለም",
    "emoji": "🧪🚀🐛🔧📦",
}


@pytest.mark.parametrize("kind", TEXTS)
def test_the_estimate_is_near_the_true_count_and_never_far_below(kind):
    assert 0.87 <= count(TEXTS[kind]) / tokens_in(TEXTS[kind]) <= 1.4


def test_only_an_empty_text_has_no_tokens():
    assert count("") == 0
    assert all(count(chr(point)) for point in (*range(0x300), 0x1EA0, 0xD83D, 0x10FFFF))
