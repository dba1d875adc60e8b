-- One row is a GPU budget that applies in a month that has a ledger. A budget for that month replaces the one for every month,
-- and one for a span of days applies in each month that it touches. The ledger, the gate and the drill all read this.

select * except (choice, only_month)
from (
    select m.billing_period, b.*, row_number() over (partition by m.billing_period, b.name order by b.only_month is null) as choice
    from (select distinct billing_period from months) m
    join budget_settings b on coalesce(b.only_month, m.billing_period) = m.billing_period
        and (b.starts_at is null
            or to_unixtime(b.starts_at) < month_end(m.billing_period) and to_unixtime(b.ends_at) > month_start(m.billing_period))
)
where choice = 1
