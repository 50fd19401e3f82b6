"""Which edits to a user's method count as a change."""

import subprocess
import sys

SOURCE = '''
from helper import half

class Mine:
    """A method."""

    def fit(self, X, D):
        assert len(X) == len(D)
        self.text = "# not a comment"
        return half(D)

    def unused(self):
        pass
'''
HELPER = "def half(D):\n    return D / 2\n"
HARMLESS = {
    "a comment": (SOURCE.replace("return half(D)", "# why\n        return half(D)  # so"), HELPER),
    "another docstring": (SOURCE.replace("A method.", "The best\n    method."), HELPER),
    "new docstrings": ('"""Mine."""' + SOURCE.replace("pass", '"""Nothing."""'), HELPER),
    "layout": (SOURCE.replace("half(D)", "half(\n  D,\n)").replace("\n", "\r\n"), HELPER),
    "a docstring in what it imports": (SOURCE, HELPER.replace(":\n", ':\n    """Halve."""\n')),
}
CHANGES = {
    "a string that looks like a comment": (SOURCE.replace("not a comment", "a comment"), HELPER),
    "an assertion": (SOURCE.replace("==", ">="), HELPER),
    "indentation": (SOURCE.replace("    def unused", "def unused"), HELPER),
    "the type of a number in what it imports": (SOURCE, HELPER.replace("2", "2.0")),
    "a syntax error": (SOURCE + "(", HELPER),
}


def test_only_code_counts(tmp_path):
    def digest(source, helper):
        (tmp_path / "mine.py").write_bytes(source.encode())
        (tmp_path / "helper.py").write_text(helper)
        program = "from cdlearn.benchmark.code_digest import code_digest; print(code_digest('mine'))"
        return subprocess.check_output([sys.executable, "-Pc", program], cwd=tmp_path)

    before = digest(SOURCE, HELPER)
    assert {name for name, files in (HARMLESS | CHANGES).items() if digest(*files) != before} == set(CHANGES)
