-- The one row is the whole days in which the month's GPU time is given to holders. They reach a day past the month if a bill does.

select month_start, month_end, month_end + case when count(billed_until) > 0 then days(1) else 0 end as usage_end
from month
left join late_hours on true
group by month_start, month_end
