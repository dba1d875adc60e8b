-- As for `runs`.

select r.* from run_economics r
left anti join (select run_id from shared_runs where not array_has($teams, team)) others on others.run_id = r.run_id
where array_has($teams, r.team)
