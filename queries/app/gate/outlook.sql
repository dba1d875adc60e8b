-- The one row is a team's GPU spend in a month so far, and the forecast for its budget. Each is NULL if there is none.

select s.spent, f.forecast
from (select sum(cost) as spent from budget_days where team = $team and not by_project and narrowed_by = '' and billing_period = $month) s
cross join (select max(forecast) as forecast from forecasts where name = $team and billing_period = $month) f
