import pytest

from tests.tau2.parity import compare

SAMPLE = {
    "telecom": [
        "[mobile_data_issue]bad_vpn[PERSONA:None]",
        "[mobile_data_issue]data_usage_exceeded[PERSONA:Easy]",
        "[service_issue]lock_sim_card_pin[PERSONA:Hard]",
        "[service_issue]overdue_bill_suspension[PERSONA:Easy]",
    ],
    "retail": ["2", "41"],
    "airline": ["20"],
}


@pytest.mark.parametrize("domain", SAMPLE)
def test_rewards_findings_and_prompts_equal_stock_tau2s(domain):
    rows = list(compare(domain, SAMPLE[domain]))
    assert [(kind, task) for kind, task, _, same in rows if not same] == []
    assert {reward for kind, _, reward, _ in rows if kind == "correct"} == {1}
    assert {reward for kind, _, reward, _ in rows if kind == "do nothing"} == {0}
