-- One row is a payer, with the columns of `forecast_window` as they hold for its own bill, which may be ahead of the others or behind them.

with payers as (
    select p.payer_id, p.ledger_from, p.last_day, r.reached_at is not null as has_bill,
        case
            -- A rate card is priced up to the present.
            when r.reached_at is null then greatest(p.last_day, w.today)
            when day_number(r.reached_at) >= w.today then day_number(r.reached_at)
            -- An export that has stalled stops within a month, while a closed account's last month is whole.
            when day_number(r.reached_at) >= w.today - 28 and r.reached_at > date_trunc('month', r.reached_at) then day_number(r.reached_at)
            else w.today
        end as today
    from forecast_window w
    cross join (select payer_id, day_number(min(day)) as ledger_from, day_number(max(day)) as last_day from daily_totals group by 1) p
    left join (select payer_id, max(reached_at) as reached_at from months group by 1) r on r.payer_id = p.payer_id
),

-- A pace is taken over a week at least, so that a new payer's first day is not expected again every day.
days as (
    select *, unnest(generate_series(first_day, today - 1)) as day
    from (select *, greatest(today - 28, least(ledger_from, today - 7)) as first_day from payers)
)

select d.payer_id, d.has_bill, d.today, d.first_day, (d.first_day + d.today) / 2 as middle_day,
    count(case when is_weekend(d.day) then 1 end) as weekend_days, count(case when not is_weekend(d.day) then 1 end) as weekdays
from days d
left join months m on m.payer_id = d.payer_id and m.billing_period = to_char(to_timestamp_seconds(d.day * days(1)), '%Y-%m')
-- Nothing is known of a month whose bill is missing between two others.
where m.payer_id is not null or not d.has_bill or d.day not between d.ledger_from and d.last_day
group by 1, 2, 3, 4
