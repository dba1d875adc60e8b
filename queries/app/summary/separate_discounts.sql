-- The one row is what the bill's own discount rows have given in the days that advice looks at. They name no machine's hour.

select coalesce(-sum(l.cost), 0)::double as amount
from advice_window w
join ledger l on to_unixtime(l.period_start) >= w.baseline_from
where l.line_type ilike '%discount'
