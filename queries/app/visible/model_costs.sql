-- The models of $teams, unless one of a model's runs is shared with another team, whose part its totals would give away.

select m.* from model_costs m
left anti join (
    select r.team, r.model from shared_runs s join run_economics r on r.run_id = s.run_id where not array_has($teams, s.team)
) shared on shared.team = m.team and shared.model = m.model
where array_has($teams, m.team)
