-- The forecasts that `gpuledger forecast` was asked for, the company's first.

select * from team_forecasts
where ($horizon = '' or horizon = $horizon) and ($team = '' or team = $team or team in (select team from team_tree where ancestor = $team))
order by ends_at, starts_at desc, team is not null, forecast desc, team
