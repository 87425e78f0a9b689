import pickle
import re

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from siftlearn.features.phrase_counter import PhraseCounter
from siftlearn.features.tfidf import Tfidf
from siftlearn.features.tokens import join, tokenize


def tokens_of(texts, unit="word"):
    corpus = tokenize(texts, unit=unit)
    return [corpus.lexicon.spell(ids) for ids in np.split(corpus.ids, corpus.offsets[1:-1])]


def prose(seed, n_texts, n_words):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 40, n_texts)
    return np.array(
        [" ".join(f"w{w}" for w in rng.zipf(1.3, n) % n_words) for n in lengths], object
    )


@pytest.mark.parametrize(
    "text, words",
    [
        ("Not GOOD,\r\nreally!", ["not", "good", "really"]),
        ("'Don’t' don't dogs'", ["don't", "don't", "dogs"]),
        ("Café cafe\u0301 ＣＡＦÉ", ["café"] * 3),
        ("यह फ़िल्म अच्छी है।", ["यह", "फ़िल्म", "अच्छी", "है"]),
        ("مَرْحَبًا بك", ["مَرْحَبًا", "بك"]),
        ("这部iPhone很好", ["这", "部", "iphone", "很", "好"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก"]),
        ("great👍🏽👍 ❤\ufe0f❤ $5", ["great", "👍", "👍", "❤", "❤", "$", "5"]),
        ("\ufeffhy\u00adphen no\u00a0gap a\u200bb", ["hyphen", "no", "gap", "a", "b"]),
        ("a\x00b \ud800 \u0301c", ["a", "b", "c"]),
        ("", []),
    ],
)
def test_words(text, words):
    assert tokens_of([text]) == [words]
    assert tokens_of(["ﬁrst", text, "", "last"]) == [["first"], words, [], ["last"]]


def test_characters_keep_punctuation_and_one_space_per_gap():
    assert tokens_of(["  A \n b! ", " ", "É"], "char") == [list("a b!"), [], ["é"]]


def test_phrases_have_spaces_only_where_their_script_does():
    assert join(["很", "好", "phone", "case"]) == "很好 phone case"


def test_many_random_texts_split_as_a_regular_expression_does():
    rng = np.random.default_rng(0)
    letters = np.array(list("abcdeFGé09_   .,'\n"))
    texts = ["".join(rng.choice(letters, n)) for n in rng.integers(0, 400, 2000)]
    assert tokens_of(texts) == [re.findall(r"\w+(?:'\w+)*", text.lower()) for text in texts]


def test_words_outside_a_given_vocabulary_are_marked():
    assert tokenize(["b new a"], ["a", "b"]).ids.tolist() == [1, -1, 0]


def test_the_counter_counts_overlapping_phrases():
    rng = np.random.default_rng(0)
    texts = np.array(["".join(rng.choice(list("abc"), n)) for n in range(40)], object)
    phrases = sorted({"".join(rng.choice(list("ab"), n)) for n in rng.integers(1, 7, 90)})
    for some in (texts, np.array(["aababbbaaaab"], object)):
        counts = [[len(re.findall(f"(?={p})", text)) for p in phrases] for text in some]
        assert PhraseCounter.of(phrases, "char").count(some).toarray().tolist() == counts


def test_tfidf_equals_scikit_learns():
    train, test = prose(0, 3000, 5000), prose(1, 3000, 6000)
    ours = Tfidf.fit(train, np.ones(len(train)))
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(train)
    assert sorted(ours.terms()) == sorted(theirs.vocabulary_)
    expected = theirs.transform(test)[:, [theirs.vocabulary_[term] for term in ours.terms()]]
    assert abs(ours.transform(test, n_threads=2) - expected).max() < 1e-12
    assert abs(pickle.loads(pickle.dumps(ours)).transform(test) - expected).max() < 1e-12


def test_tfidf_weights_repeat_or_drop_texts():
    texts, weights = prose(2, 60, 50), np.arange(60) % 3
    weighted = Tfidf.fit(texts, weights.astype(float))
    repeated = Tfidf.fit(texts.repeat(weights), np.ones(weights.sum()))
    expected = dict(zip(repeated.terms(), repeated.idf, strict=True))
    assert dict(zip(weighted.terms(), weighted.idf, strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize("texts", [["", ""], ["one", "two"]])
def test_tfidf_without_a_common_term_has_no_columns(texts):
    texts = np.array(texts, object)
    assert Tfidf.fit(texts, np.ones(2)).transform(texts).shape == (2, 0)


@pytest.mark.parametrize(
    "vocabulary, keys", [("ab", [0, 1, 6]), ("ab", [0, 1, -1]), ("ab", [0]), ("aa", [0, 1])]
)
def test_damaged_tfidf_is_refused(vocabulary, keys):
    with pytest.raises(ValueError, match="inconsistent"):
        Tfidf(list(vocabulary), np.array(keys), np.ones(len(keys)))
