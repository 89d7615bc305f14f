"""Installed segmenters are taken up by script, and a model keeps those that it was made with."""

import subprocess
import sys

import pytest

import hartm_spark
from hartm_spark.serve.full_text import searchable
from hartm_spark.settings import installed
from hartm_spark.text import segmenters
from hartm_spark.text.tokenizer import Tokenizer

ALL = ("ja", "ko", "th", "zh")
KOREAN = ["배달이 오늘 늦었다", "배달은 어제 빨랐다", "쿠폰을 받았습니다"]


@pytest.fixture
def uninstall(monkeypatch):
    def run():
        monkeypatch.setattr(installed, "find_spec", lambda _: None)
        monkeypatch.setitem(sys.modules, "mecab_ko", None)
        installed.installed_segmenters.cache_clear()
        segmenters._segmenter.cache_clear()

    yield run
    installed.installed_segmenters.cache_clear()


def test_korean_loses_its_particles_and_endings():
    expected = ["배달 오늘 늦다", "배달 어제 빠르다", "쿠폰 받다", "api 느리다"]
    assert Tokenizer(segmenter="ko").terms([*KOREAN, "API가 느려요"]) == expected


def test_each_text_gets_the_segmenter_of_its_script():
    texts = ["我们喜欢自然语言", "我們喜歡經濟學", "東京の大学です", "東京大学経済学部", "ฉันชอบดื่มน้ำ", KOREAN[0], "tea"]
    languages = ["zh", "zh", "ja", "ja", "th", "ko", None]
    alone = [Tokenizer(segmenter=language).terms([text])[0] for text, language in zip(texts, languages, strict=True)]
    assert Tokenizer(segmenters=ALL).terms(texts) == alone


def test_a_machine_without_a_models_segmenter_fails_only_on_its_script(tmp_path, uninstall, caplog):
    hartm_spark.fit([*KOREAN, "green tea"], 1).save(tmp_path / "model")
    assert "needs a segmenter" not in caplog.text
    uninstall()
    model = hartm_spark.load(tmp_path / "model")
    assert "배달" in model.tokens()
    assert model.label(["green tea"])["status"].tolist() == ["ok"]
    with pytest.raises(hartm_spark.InputError, match="segmenters extra"):
        model.label(KOREAN)


def test_a_model_made_without_segmenters_never_takes_them_up(tmp_path, uninstall, monkeypatch, caplog):
    uninstall()
    hartm_spark.fit(KOREAN, 1).save(tmp_path / "model")
    assert "segmenter='ko'" in caplog.text
    monkeypatch.undo()
    installed.installed_segmenters.cache_clear()
    tokens = hartm_spark.load(tmp_path / "model").update(["배달을 쿠폰이"] * 3).tokens()
    assert "배달이" in tokens
    assert "배달" not in tokens


def test_nobody_chooses_the_recorded_segmenters():
    with pytest.raises(hartm_spark.InputError, match="unknown setting segmenters"):
        hartm_spark.fit(KOREAN, 1, segmenters=["ko"])


def test_a_search_finds_a_korean_word_before_its_particle():
    assert searchable("배달").split() == searchable(KOREAN[0]).split()[:2]


def test_english_imports_no_segmenter():
    code = (
        "import sys; from hartm_spark.settings import Settings; from hartm_spark.text.tokenizer import Tokenizer\n"
        "Tokenizer.of(Settings())(['It’s a café 🔥'])\n"
        "print({'janome', 'mecab_ko', 'pythainlp', 'rjieba', 'ftfy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
