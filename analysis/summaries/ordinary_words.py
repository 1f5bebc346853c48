"""The words that a generated sentence may use besides those of its evidence.

A table can be called `payroll`, so no pattern tells a name from a word. What is not listed here is taken
for a name. The list therefore has no number, unit, date, severity or noun of any one business.
"""

_LISTED = """
a about above across after again against all along already also although among an and another any anything
are around as at away back be because been before behind being below between beyond but by can could
did do does down during each either else even ever every everything for from further had has have how
however if in including instead into is it its itself just later less like likely may might more most much
new next now of off often old on once only onto or other otherwise out over own per perhaps rather same
several since so some something soon still such than that the their them then there therefore these they
this those though through throughout thus to together too toward under unless until up upon very via was well
were what when where whether which while who whose why will with within would yet

accord add adjust affect allow alter appear apply arise arrive assume base became become began begin break
bring broke broken build built calculate came carry cause change come compare compute concern confirm consume
contain continue count create cut decline decrease define delete depend derive detect differ distort drift
drop enter estimate exceed exclude exist expect explain expose fail fall fallen fed feed fell filter find
flag flow follow found gave get give given go gone got grew grow happen hold identify impact include increase
indicate infer inflate influence introduce involve join keep kept knew know known lead leak learn leave led
left let lie limit link look lose lost made make mark match mean meant measure miss modify move narrow need
observe occur omit originate pass perform point predict produce propagate put raise ran reach read rebuild
rebuilt receive recover reduce refer reflect relate rely remain remove rename replace report require restrict
result return reveal rise risen rose run saw score see seem seen serve set shift show shown sit skew stand
start stay stem stop suggest suspect take taken test tighten took touch trace train turn update use went widen
work

accuracy amount asset assumption attribute band baseline behavior behaviour bias calculation case catalog
chance chart column comparison condition consequence consumer cutoff dashboard data dataset decision
definition dependency difference effect entry error evidence expression fact failure feature field figure
finding future history incident information input issue job kind leakage level lineage logic loss maximum
metric minimum model modification name number outcome output part path pattern performance pipeline place
possibility prediction problem production proxy quality query range rate reader reading reason record removal
risk row rule schema severity source sql step system table target threshold time total type value version way

able accurate active actual available bad better current dependent different direct downstream earlier easier
equal far fewer greater higher historical inaccurate incomplete inconsistent incorrect indirect large larger
latest least live long longer lower main normal possible possibly potential present previous prior probable
probably protected proven real recent sensitive sharp significant similar small smaller specific stale
stricter sudden typical unavailable uncertain unexpected unknown unreliable unusual upstream usual worse wrong
"""
ORDINARY = frozenset(_LISTED.split())
_ENDINGS = (
    *(("s", ""), ("es", ""), ("ies", "y"), ("ly", "")),
    *(("ed", ""), ("ed", "e"), ("ied", "y"), ("pped", "p"), ("tted", "t"), ("rred", "r"), ("gged", "g")),
    *(("ing", ""), ("ing", "e"), ("pping", "p"), ("tting", "t"), ("nning", "n")),
)


def is_ordinary(word: str) -> bool:
    """Tell whether a lower-case word, perhaps inflected, is on the list."""
    stems = (word.removesuffix(ending) + base for ending, base in _ENDINGS if word.endswith(ending))
    return word in ORDINARY or any(len(stem) > 2 and stem in ORDINARY for stem in stems)
