-- One row is a day of a commitment, with what is prepaid of its fees. A Capacity Block's row also has the parts of its fee that
-- were used and unused, which leave out what its hours are billed themselves.

select billing_period, start_of_day(usage_start) as day, commitment_discount_id as commitment_id, sum(prepaid_cost) as prepaid_cost
from adjusted_lines
where commitment_discount_id is not null and prepaid_cost <> 0
group by 1, 2, 3

union all by name

select billing_period, day, capacity_id as commitment_id, prepaid_at_month_end as prepaid_cost, used_cost as used_fee, unused_cost as unused_fee
from month_block_days
