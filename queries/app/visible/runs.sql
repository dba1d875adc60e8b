-- The runs that are wholly of $teams. The totals of a run that they share with another team would give away that team's part.

select r.* from runs r
left anti join (select run_id from shared_runs where not array_has($teams, team)) others on others.run_id = r.run_id
where array_has($teams, r.team)
