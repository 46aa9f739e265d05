"""The allow-list for a capsule's build options, some of which could load code or write files."""

import re
from dataclasses import dataclass, field

_STANDARD = re.compile(
    r"-w|-Werror|-cl-std=CL\d\.\d|-cl-(single-precision-constant|denorms-are-zero|opt-disable"
    r"|fp32-correctly-rounded-divide-sqrt|strict-aliasing|uniform-work-group-size|mad-enable"
    r"|no-subgroup-ifp|no-signed-zeros|unsafe-math-optimizations|finite-math-only"
    r"|fast-relaxed-math|kernel-arg-info)"
)
# Other drivers refuse these.
_OF_VENDOR = {
    "nvidia": re.compile(r"-cl-nv-(maxrregcount=\d+|opt-level=\d|verbose)"),
    "intel": re.compile(r"-cl-intel-greater-than-4GB-buffer-required"),
    "amd": re.compile(r"-O[0-3]"),
}
_WORD = re.compile(r'(?:\\["\s]|"(?:\\"|[^"])*"|\S)+')
_QUOTING = re.compile(r'\\(["\s])|"')
_MACRO = re.compile(r"([A-Za-z_]\w*(?:\([\w,. ]*\))?)(?:=(.*))?", re.ASCII | re.DOTALL)


@dataclass
class Options:
    flags: list[str] = field(default_factory=list)
    vendor_flags: dict[str, list[str]] = field(default_factory=dict)
    # -D and -U, as lines of source. Drivers split options in different ways, so a value with a
    # space in it could become an option of its own.
    directives: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    as_given: list[str] = field(default_factory=list)  # all but -D, -U and -I

    def for_platform(self, name: str) -> list[str]:
        own = [flags for vendor, flags in self.vendor_flags.items() if vendor in name.lower()]
        return self.flags + (own[0] if own else [])


def sift(text: str) -> Options:
    """Leaves out -I, since headers come from the capsule alone."""
    options = Options()
    words = (_QUOTING.sub(r"\1", word) for word in _WORD.findall(text))
    for word in words:
        if word in ("-D", "-U", "-I"):
            word += next(words, "")
        vendor = next((name for name, flag in _OF_VENDOR.items() if flag.fullmatch(word)), None)
        macro = _MACRO.fullmatch(word[2:])
        if not word.startswith(("-D", "-U", "-I")):
            options.as_given.append(word)
        if word.startswith("-D") and macro:
            value = "1" if macro[2] is None else re.sub(r"[\r\n\0]", " ", macro[2])
            options.directives.append(f"#define {macro[1]} {value}".rstrip("\\ "))
        elif word.startswith("-U") and macro:
            options.directives.append(f"#undef {macro[1]}")
        elif _STANDARD.fullmatch(word):
            options.flags.append(word)
        elif vendor:
            options.vendor_flags.setdefault(vendor, []).append(word)
        elif not word.startswith("-I"):
            options.refused.append(word)
    return options


def fast_math_in(options: Options) -> list[str]:
    loose = ("-cl-fast-relaxed-math", "-cl-finite-math-only", "-cl-unsafe-math-optimizations")
    return [each for each in loose if each in options.flags]
