-- The rows of daily_costs in the period and in the one before.

select * from dated_daily_costs where in_period or in_period_before
