"""The words that the rules know. Any other must come from the label or the question, or else nothing is paid."""

import functools

import snowballstemmer

_MONTHS = "january february march april may june july august september october november december"
_SPELLINGS = {"color": "colour", "gray": "grey", "center": "centre", "people": "person"}
_SPELLINGS |= {month[:3]: month for month in _MONTHS.split()}


@functools.lru_cache(65536)
def stem(word: str) -> str:
    """A stemmer keeps state, so threads cannot share one."""
    word = _SPELLINGS.get(word, word)
    return str(snowballstemmer.stemmer("english").stemWord(word)) if word.isalpha() and len(word) < 40 else word


def keys_of(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


SILENT = {"an", "the", "is", "was", "are", "were", "be", "been", "being", "it", "there", "'s", "'re", "'m"}
PRONOUNS = keys_of("i he she they we you his her their its this that these those")
# With these a response frames its answer, whatever the question. None can change what the answer means.
FRAMING = PRONOUNS | keys_of("""
    do does did has have had can will would so therefore thus hence think believe see seen look appear seem show shown
    say read display goes go went move sure about around approximately roughly exactly only just clearly total answer
    final correct my video colour number letter digit time visible actually wait = ≈
    der die das ein eine es ist sind gibt ich sehe antwort lautet richtig richtige etwa genau insgesamt um bei
    答案 正确 最终 所以 因此 我 是 为 有 共 一共 总共 大约 约 个 次 在 第 的 了 la le est réponse respuesta ответ
""")
WEAK_PREPOSITIONS = keys_of("in on at to of by")  # they frame an answer only if something follows them
OF_CHOICES = keys_of("option choice best right select choose pick a und wähle 和 选 选择 选项")
OF_SPANS = keys_of("from between start begin end until run happen occur event span von bis zwischen und 从 到 至 ~ →")

# The question's own words may be repeated, but these only in the question's own phrases.
DENIALS = keys_of("not no never neither nor except without wrong incorrect nicht kein keine falsch 不 不是 没 没有")
HEDGES = keys_of("or either maybe perhaps possibly oder vielleicht 或 或者 还是 可能")
BOUNDS = keys_of("""
    more than least most over under above below before after until till beyond upto plus < > ≤ ≥ ≠ +
    als mindestens höchstens über unter vor nach bis 多 以上 以下 以内 前 后 至少 最多 超过 不到
""")
KNOWN = FRAMING | OF_CHOICES | DENIALS | HEDGES | BOUNDS

ENGLISH = keys_of("the what which who whom whose where when why how does did this that there it she they i and or")
MONTHS = keys_of(_MONTHS)
NUMBERS = {"once": 1, "twice": 2, "thrice": 3, "none": 0, "nobody": 0, "两": 2}
NUMBERS |= {numeral: value for value, numeral in enumerate("零一二三四五六七八九十")}
MULTIPLIERS = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "millionen": 10**6, "万": 10**4}
_RIVALS = """red green blue yellow black white purple pink brown grey, left right top bottom centre, up down, on off,
    open closed, before after, inside outside, forward backward, clockwise anticlockwise counterclockwise,
    north south east west"""
RIVALS = [keys_of(words) for words in _RIVALS.split(",")]  # the words of each exclude one another
