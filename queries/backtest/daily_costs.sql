-- One row is a row of daily_costs before the replayed moment.

select * from published_daily_costs where day < $until
