-- The one row is the day that the bill has not finished, and the recent days from which forecasts take their pace.
-- There is none before the ledger has a week of history. Days are counted from 1970.

with reach as (
    select day_number(r.billed_until) as today, h.ledger_from, greatest(day_number(r.billed_until) - 28, h.ledger_from) as first_day
    from bill_reach r
    cross join (select day_number(min(day)) as ledger_from from daily_totals) h
),

days as (
    select *, unnest(generate_series(first_day, today - 1)) as day from reach where today - first_day >= 7 and ledger_from is not null
)

select today, first_day, ledger_from, (first_day + today) / 2 as middle_day,
    count(case when is_weekend(day) then 1 end) as weekend_days, count(case when not is_weekend(day) then 1 end) as weekdays
from days
group by today, first_day, ledger_from
