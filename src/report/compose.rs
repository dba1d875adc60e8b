//! A report's figures as a document: what was spent, what was wasted, and the recommended action.

use super::document::{Bar, Chart, Document, Figure, GPU_STATES, Part, Section, axis, stacked};
use super::figures::{Comparison, Spend};
use super::table::Table;
use super::{Figures, Period, Scope};
use crate::text::{counted, one_line, percent};
use crate::values::money::Money;
use crate::values::time::Time;

struct Composer<'a> {
    scope: &'a Scope<'a>,
    figures: &'a Figures,
}

pub fn compose(scope: &Scope<'_>, figures: &Figures) -> Document {
    let composer = Composer { scope, figures };
    let teams = scope.team.clone().or_else(|| Some(scope.teams.as_ref()?.join(", ")));
    let who = teams.map_or("the company".to_owned(), |teams| one_line(&teams));
    let mut document = Document {
        title: format!("GPU spend of {who}"),
        subtitle: format!("{} ({}), in UTC", scope.period.in_words(), scope.period),
        notices: scope.notices(),
        ..Document::default()
    };
    if figures.has_a_bill(scope) {
        document.figures = composer.headline();
        document.action = composer.action();
        document.sections =
            [composer.split(), composer.days()].into_iter().chain(composer.change()).chain(composer.tables()).collect();
        document.sections.retain(Section::has_content);
    }
    document
}

impl Composer<'_> {
    fn money(&self, amount: Money) -> String {
        amount.display(&self.scope.billing.currency)
    }

    fn signed(&self, amount: Money) -> String {
        format!("{}{}", if amount.to_cents() > Money::ZERO { "+" } else { "" }, self.money(amount))
    }

    fn ledger(&self, state: &str) -> Option<String> {
        Some(self.scope.link("/ledger", &[("state", state)])).filter(|_| !self.figures.days.is_empty())
    }

    /// `the week before`, or `the first 5 days of the week before`.
    fn before(&self) -> String {
        let period = format!("the {} before", self.scope.period.kind());
        self.scope
            .comparable_days()
            .map_or(period.clone(), |days| format!("the first {} of {period}", counted(days, "day")))
    }

    fn headline(&self) -> Vec<Figure> {
        let Figures { whole, change, shared, .. } = self.figures;
        let against = |of: fn(&Comparison) -> (Money, Money)| {
            let Some((before, change)) = change.as_ref().map(of) else {
                return "no complete days to compare yet".to_owned();
            };
            let ratio =
                (before > Money::ZERO).then(|| format!(" ({:+.0}%)", change.to_f64() / before.to_f64() * 100.0));
            format!("{}{} compared with {}", self.signed(change), ratio.unwrap_or_default(), self.before())
        };
        let of_gpu_spend =
            |amount: Money| percent((whole.gpu_cost > Money::ZERO).then(|| amount.to_f64() / whole.gpu_cost.to_f64()));
        let is_unknown = whole.busy_share.is_none() && whole.unmeasured > Money::ZERO;
        let waste = match whole.unmeasured.to_cents() {
            _ if whole.gpu_cost == Money::ZERO => "there was no GPU spend".to_owned(),
            _ if is_unknown => "no GPU time was measured, so idle time is not known".to_owned(),
            Money::ZERO => format!("{} of GPU spend was idle or unused", of_gpu_spend(whole.wasted())),
            unmeasured => {
                format!("{} of GPU spend; {} more is unmeasured", of_gpu_spend(whole.wasted()), self.money(unmeasured))
            }
        };
        let wasted =
            if is_unknown && whole.wasted() == Money::ZERO { "Unknown".to_owned() } else { self.money(whole.wasted()) };
        let busy =
            if whole.busy_share.is_some() { "of measured GPU time was busy" } else { "no GPU time was measured" };
        let target = self.scope.config.busy_target(self.scope.team.as_deref());
        let pooled = if self.scope.config.chargeback.pools(self.scope.last_month()) { " and pooled rates" } else { "" };
        let sharing = (*shared != Money::ZERO)
            .then(|| format!("; {} after shared costs{pooled}", self.money(whole.cost + *shared)));
        vec![
            Figure::new(
                "GPU spend",
                self.money(whole.gpu_cost),
                against(|change| (change.gpu_before, change.gpu_change)),
                self.ledger("gpu"),
            ),
            Figure::new("Wasted", wasted, waste, self.ledger("wasted")),
            Figure::new(
                "Utilization",
                whole.busy_share.map_or("Unknown".to_owned(), |share| percent(Some(share))),
                format!("{busy}; the target is {:.0}%", target * 100.0),
                self.ledger("busy"),
            ),
            Figure::new(
                "All spend",
                self.money(whole.cost),
                format!("including {} of non-GPU spend{}", self.money(whole.other_cost), sharing.unwrap_or_default()),
                self.ledger(""),
            ),
        ]
    }

    /// The largest saving, else the largest waste, else the unmeasured spend.
    fn action(&self) -> Option<Figure> {
        let Figures { savings, whole, .. } = self.figures;
        let figure = |value: String, note: &str, href| Some(Figure::new("Recommended action", value, note, href));
        if let Some(best) = savings.values.first() {
            let text = |name: &str| one_line(best[name].as_str().unwrap_or_default());
            let saving = self.money(best["monthly_saving"].as_f64().and_then(Money::from_f64).unwrap_or_default());
            let href = self.scope.link("/advice", &[("item", &text("_item"))]);
            return figure(format!("{}: saves {saving} a month", text("advice")), &text("_next_step"), Some(href));
        }
        let steps = [
            (
                whole.idle_in_a_job,
                "on GPUs that jobs held idle",
                "Look at the runs with the most idle cost.",
                "idle_in_a_job",
            ),
            (
                whole.held_by_nobody,
                "on idle GPUs that no job held",
                "Stop those machines, or give them work.",
                "held_by_nobody",
            ),
            (whole.unused_commitment, "on commitments that nothing used", "Move work onto them.", "unused_commitment"),
            (
                whole.unmeasured,
                "on GPUs without telemetry",
                "Add telemetry to see their idle time. `gpuledger doctor` shows where it is missing.",
                "unmeasured",
            ),
        ];
        let (amount, what, step, state) = steps
            .into_iter()
            .max_by_key(|(amount, ..)| *amount)
            .filter(|(amount, ..)| amount.to_cents() > Money::ZERO)?;
        figure(format!("{} was spent {what}", self.money(amount)), step, self.ledger(state))
    }

    fn parts(&self, spend: &Spend, room: f64) -> Vec<Part> {
        let (amounts, all) = (spend.by_state(), spend.gpu_cost.to_f64());
        let part = |(part, amount): (Part, Money)| Part {
            value: self.money(amount),
            share: percent((all > 0.0).then(|| amount.to_f64() / all)),
            href: self.ledger(part.state.name),
            ..part
        };
        stacked(&amounts.map(Money::to_f64), room).into_iter().zip(amounts).map(part).collect()
    }

    fn split(&self) -> Section {
        let whole = &self.figures.whole;
        let title = "GPU spend by state".to_owned();
        Section { id: "states", title, split: self.parts(whole, height(whole)), ..Section::default() }
    }

    fn days(&self) -> Section {
        let (top, ticks) = axis(self.figures.days.iter().map(height).fold(0.0, f64::max));
        let nothing = Spend::default();
        let bar = |day: Time| {
            let spend = self.figures.days.iter().find(|spend| spend.day == Some(day)).unwrap_or(&nothing);
            let is_incomplete = !self.scope.has_day(day);
            Bar {
                label: day
                    .utc()
                    .format(if matches!(self.scope.period, Period::Week(_)) { "%a %-d" } else { "%-d %b" })
                    .to_string(),
                value: if is_incomplete { "not fully billed".to_owned() } else { self.money(spend.gpu_cost) },
                is_incomplete,
                // Part of a day would look like a fall in spend.
                parts: if is_incomplete { Vec::new() } else { self.parts(spend, top) },
                href: Some(self.scope.link("/ledger", &[("day", &day.date()), ("state", "gpu")])),
            }
        };
        let axis = format!("GPU spend a day, {}", self.scope.billing.currency);
        let chart = Chart { axis, ticks, bars: self.scope.period.days().map(bar).collect(), legend: GPU_STATES.into() };
        Section { id: "days", title: "Day by day".to_owned(), chart: Some(chart), ..Section::default() }
    }

    fn change(&self) -> Option<Section> {
        let change = self.figures.change.as_ref()?;
        let (runs, earlier) = (self.scope.link("/runs", &[]), self.scope.period.previous().to_string());
        let causes = [
            ("New runs", change.new_runs, Some(runs)),
            ("Runs that ended", change.ended_runs, Some(self.scope.link("/runs", &[("period", &earlier)]))),
            (
                if change.hours < Money::ZERO {
                    "Fewer hours on other GPU usage"
                } else {
                    "More hours on other GPU usage"
                },
                change.hours,
                self.ledger("gpu"),
            ),
            ("Change in price per GPU-hour", change.price, self.ledger("gpu")),
            ("Instance types with an unknown GPU count", change.unknown_types, self.ledger("gpu")),
            ("Unused commitments", change.unused_commitment, self.ledger("unused_commitment")),
            ("Non-GPU spend", change.other_change, self.ledger("other")),
        ];
        let causes = causes.into_iter().filter(|(_, amount, _)| amount.to_cents() != Money::ZERO);
        let mut facts: Vec<Figure> =
            causes.map(|(cause, amount, href)| Figure::new(cause, self.signed(amount), "", href)).collect();
        facts.push(Figure::new(
            "Total",
            self.signed(change.gpu_change + change.other_change),
            "",
            Some(self.scope.link("/", &[("period", &earlier)])),
        ));
        let section = Section { id: "change", title: "What changed".to_owned(), facts, ..Section::default() };
        let left_out = if self.scope.can_compare_one_offs() {
            ""
        } else {
            ", excluding tax, fees and credits, which are incomplete until the month is invoiced"
        };
        Some(section.with_note(format!("Compared with {}{left_out}.", self.before())).narrow())
    }

    fn tables(&self) -> Vec<Section> {
        let (scope, figures) = (self.scope, self.figures);
        let own = |table: &Table| if scope.has_one_team() { table.clone().without("team") } else { table.clone() };
        let by_state = |table: &Table| {
            table.clone().link(scope, "gpu_cost", "/ledger", &[("state", "gpu")]).link(
                scope,
                "wasted",
                "/ledger",
                &[("state", "wasted")],
            )
        };
        let with_more = |section: Section, path: &str| Section { more: Some(scope.link(path, &[])), ..section };
        let month = Period::Month(scope.last_month()).in_words();
        let mut sections = vec![
            Section::of("workloads", "By workload", by_state(&figures.workloads)).narrow(),
            Section::of("budgets", "Budget", super::links::budgets(scope, figures.budgets.clone()))
                .with_note(format!("GPU spend in {month}, as billed so far."))
                .when_empty("No budget is set. Add gpu_budget to a team."),
        ];
        sections.extend(figures.teams.as_ref().map(|teams| {
            with_more(Section::of("teams", "By team", super::links::teams(scope, teams.clone())), "/teams")
        }));
        sections.extend([
            Section::of("projects", "By project", by_state(&figures.projects)),
            with_more(
                Section::of("runs", "Most expensive runs", super::links::runs(scope, own(&figures.runs))),
                "/runs",
            )
            .with_note(format!("The cost of each run in this {}.", scope.period.kind())),
            with_more(
                Section::of("savings", "Top savings", super::links::advice(scope, own(&figures.savings))),
                "/advice",
            )
            .when_empty("No savings were found."),
            Section::of(
                "units",
                "Unit costs",
                own(&figures.units).link(scope, "cost", "/ledger", &[("workload", "inference")]),
            ),
            with_more(
                Section::of(
                    "commitments",
                    "Commitments",
                    super::links::commitments(scope, figures.commitments.clone()),
                ),
                "/commitments",
            )
            .with_note(format!("In {month}.")),
            with_more(
                Section::of(
                    "approvals",
                    "Approved and actual cost",
                    super::links::approvals(scope, own(&figures.approvals)),
                ),
                "/approvals",
            ),
        ]);
        sections
    }
}

fn height(spend: &Spend) -> f64 {
    spend.by_state().iter().map(|amount| amount.to_f64().max(0.0)).sum()
}
