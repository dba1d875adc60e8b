-- As for `runs`.

select f.* from failures f
left anti join (select run_id from shared_runs where not array_has($teams, team)) others on others.run_id = f.run_id
where array_has($teams, f.team)
