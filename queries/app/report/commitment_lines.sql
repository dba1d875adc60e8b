-- One row is a team's cost under a commitment in the period's last month, in one state and place.

select team, commitment_id, state, instance_type, region, account_id, sum(cost) as cost
from ledger
where billing_period = $last_month and commitment_id is not null
group by all
