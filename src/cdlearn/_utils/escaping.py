"""Keep users' text as text in each format."""

import re
import unicodedata

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\ these would be options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "•": r"$\,\bullet$",
    "◦": r"$\,\circ$",
    "µ": r"$\mu$",
    "²": r"$^2$",
    "−": "$-$",
    "–": "--",
    "‘": "`",
    "’": "'",
    "ο": "o",  # noqa: RUF001  LaTeX has no omicron
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_LATEX = {
    chr(ord("α") + place): f"$\\{name}$" for place, name in enumerate(_GREEK.split())
} | _LATEX
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def latex(text: str) -> str:
    """Compiles under plain pdfLaTeX.

    A character that it has no glyph for is written as its code point.
    """
    return "".join(map(_latex_character, one_line(text)))


def has_glyph(character: str) -> bool:
    """Tell whether pdfLaTeX can print this character."""
    return "U+" not in _latex_character(character)


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if character.isascii() or character in "ßøØæÆœŒłŁ°":
        return character
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def markdown(text: str) -> str:
    """Escape text so that Markdown shows it as it is, on one line."""
    # An underscore inside a word starts no emphasis, and ids are full of them.
    escaped = re.sub(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def spreadsheet(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if (
        isinstance(cell, str)
        and cell.lstrip()[:1] in ("=", "+", "-", "@")
        and not re.fullmatch(r"[+-]?\d+(\.\d+)?", cell)
    ):
        return f"'{cell}"
    return cell


def file_name(text: str) -> str:
    """Reduce any text to lower-case letters, digits and underscores."""
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_").lower()[:60] or "unnamed"


def one_line(text: str) -> str:
    """Replace line breaks and control characters by single spaces."""
    return re.sub(r"[\x00-\x1f\x7f\s]+", " ", text).strip()
