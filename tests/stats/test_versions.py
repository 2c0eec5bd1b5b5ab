import pytest

from crucible.model.episodes import Row, digest
from crucible.model.errors import CrucibleError
from crucible.rules.promotion import RULE_VERSION, Design, rule_for
from tests.stats import version1_cases
from tests.stats.judging import design

# Made by release 0.1.0. If one moves, that release's records no longer verify.
VERSION_1 = """
a84911 5004af 01047f 907b6d 5787be f4e720 6539f6 77f474 6303fa b3ce5d e233cf 93ac98 e3ad6a 578aa3
83c709 8063e5 e49379 a441bf 88e1cb 6f338c 0e7b6f 8fd062 9ef9dd 5c0063 d5dba4 9e9c40 d3bf73 01f727
547b5a dec359 908f5a 3823a6 ad1037 2178b8 9fc8e3 377bc7 836fda ad41ec 1a6e71 0b5399 eadc44 15dcc0
71358e b541d5 ee00df 5692a8 a45ad6 31d28b 4819b8 3e46b5 14940a da9c22 ed9622 254265 00f19a 9b4e0a
004ec6 966f2d 503a77 cf4f48 6293c3 78d79d d1d550 7e9ddc c21fab 9aabff a22b7a 067c14 223330 592cd3
b2e71f 1794c2 9b9824 46a23a 62c686 a86dbc f951d7 a6e995 cc4357 f53873 8e4e2b 00ad51 9b63a7 3a042f
194c32 894b7a 68671f 61d02f 2ca279 bd4f33 7c6840 38097f f11560 8a5375 75be0a c1a317 3fb650 f3c94f
290ad2 d2b6d2 17562f d956a4 9647e4 f7333c 29070c d6e2df 331009 ab11c2 54ce2f f987ee 8393f1 890025
be8eec 0ed75d 9c9be1 2a07f8 bbb2b1 b0c42a b88cf9 05d684
"""


def test_version_1_gives_what_its_release_gave():
    def start(fields):
        return rule_for(Design(**fields, version=1))

    found = [version1_cases.campaign(n, start, Row)[0] for n in range(version1_cases.CAMPAIGNS)]
    assert found == VERSION_1.split()


def test_an_unknown_version_is_refused():
    with pytest.raises(CrucibleError, match="rule version 99"):
        rule_for(design().model_copy(update={"version": 99}))


def test_todays_version_gives_what_it_gave():
    """If this fails, released records no longer verify: raise RULE_VERSION with the digest."""
    found = [version1_cases.campaign(n, lambda f: rule_for(Design(**f)), Row)[0] for n in range(40)]
    assert (RULE_VERSION, digest(found)[:12]) == (2, "d9025a314464")
