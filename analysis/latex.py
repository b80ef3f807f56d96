"""A user's text as LaTeX that prints it."""

import re
import unicodedata

_SIGNS = {sign: "\\" + sign for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # At the start of a row, these two would belong to the last row's \\.
    "[": "{[}",
    "*": "{*}",
    # pdfLaTeX stops at these, and at Greek letters.
    "√": r"$\surd$",
    "∞": r"$\infty$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≠": r"$\ne$",
    "≈": r"$\approx$",
    "∝": r"$\propto$",
    "∈": r"$\in$",
    "∇": r"$\nabla$",
    "′": "$'$",
    "−": "$-$",
    "ℓ": r"$\ell$",
}


def escaped(text: str) -> str:
    r"""The text on one line, with nothing in it that LaTeX would obey.

    >>> print(escaped("50% of η_t"))
    50\% of $\eta$\_t
    """
    signs = "".join(_SIGNS.get(sign) or _greek(sign) or _script(sign) or sign for sign in " ".join(text.split()))
    return re.sub("-(?=-)", "-{}", signs)  # Two hyphens would become a dash.


def _greek(sign: str) -> str | None:
    """The command for a Greek letter. LaTeX has none for those that look Latin."""
    if sign not in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ":
        return None
    name = unicodedata.name(sign).split()[-1].lower().replace("lamda", "lambda")
    return f"$\\{name.capitalize() if sign.isupper() else name}$"


def _script(sign: str) -> str | None:
    """The command for a raised or lowered sign, as in w₁ or t⁻¹."""
    kind = unicodedata.decomposition(sign).partition(" ")[0]
    command = {"<super>": "textsuperscript", "<sub>": "textsubscript"}.get(kind)
    return command and f"\\{command}{{{escaped(unicodedata.normalize('NFKC', sign))}}}"
