//! SQL that would overflow the stack, or take memory that the engine does not count.

use crate::support::*;

fn published() -> Project {
    let mut project = Project::new("memory_limit = '256MiB'\nthreads = 2");
    project.bill(&[spend("research", "a", 1.0)]).run();
    project
}

#[test]
fn sql_that_is_too_deep_is_refused_and_what_is_allowed_runs() {
    let project = published();
    let doubled: String =
        (1..40).map(|n| format!(", t{n} as (select * from t{0} union all select * from t{0})", n - 1)).collect();
    for sql in [
        format!("select 1{}", "+1".repeat(60_000)),
        format!("select 1{}", "::int".repeat(20_000)),
        format!("select true{}", " or true".repeat(10_000)),
        format!("select 1{}", " union select 1".repeat(5000)),
        format!("select null::int{}", "[]".repeat(50_000)),
        format!("select null::{}int", "array<".repeat(20_000)),
        format!("select {}1", "(".repeat(50_000)),
        format!("select {}1", "interval ".repeat(10_000)),
        format!("select 1{}", " |> limit 1".repeat(10_000)),
        format!("{}select 1", "explain ".repeat(10_000)),
        format!("select 1 from {}ledger", "ledger,".repeat(10_000)),
        format!("with t0 as (select 1){doubled} select count(*) from t39"),
    ] {
        project.command(&["query", &sql]).exits(1).says("the query has more than");
    }
    project.expect(&format!("select cost{} as total from ledger", "+1".repeat(490)), &["491"]);
    project.expect(&format!("select count(*) from (select 1{})", " union all select 1".repeat(240)), &["241"]);
    let listed: String = (0..5000).map(|number| format!("'{number}', ")).collect();
    project.expect(&format!("select cost from ledger where run_id in ({listed}'a')"), &["1"]);
}

#[test]
fn a_value_that_is_too_large_for_the_memory_limit_is_refused() {
    let project = published();
    for value in [
        "generate_series(1, 40000000)",
        "range(9000000000000000000)",
        "range(timestamp '2000-01-01', timestamp '2020-01-01', interval '1 second')",
        "generate_series(1, 20000 + value)",
        "repeat('ab', 1000000)",
        "rpad('a', 2000000000)",
        "array_repeat(array_repeat(value, 100), 100)",
        "list_resize([1], 1000000000)",
        "replace(repeat('a', 400), 'a', repeat('b', 400) || repeat('c', 400) || repeat('d', 400) || repeat('e', 400) || repeat('f', 400) || repeat('g', 400) || repeat('h', 400))",
    ] {
        let sql = format!("select {value} as large from range(5000)");
        project
            .command(&["query", &sql, "--format", "json"])
            .exits(1)
            .says("a query needs more memory than the memory_limit");
    }
    project.expect("select count(*) from (select unnest(generate_series(1, 1000000)))", &["1000000"]);
    project.expect("select lpad('7', 3, '0') as a, repeat('ab', 2) as b, replace(team, 're', '') as c, cardinality(range(date '2026-01-01', date '2026-02-01', interval '1 day')) as d from ledger", &["007 abab search 31"]);
}

#[test]
#[cfg(target_os = "linux")]
fn text_that_is_doubled_again_and_again_ends_the_query_with_an_error() {
    let steps: String = (1..28).map(|n| format!(", t{n} as (select t || t as t from t{})", n - 1)).collect();
    let sql = format!("with t0 as (select team as t from ledger){steps} select length(t) from t27");
    published().command(&["query", &sql]).exits(1).says("memory_limit");
}

#[test]
fn a_rule_with_such_sql_fails_alone() {
    let mut project = published();
    project.settings("rules_dir = 'rules'");
    for (sql, message) in [
        (format!("select 1{} as key", "+1".repeat(50_000)), "the query has more than"),
        (format!("select 1{} as key", "+1".repeat(1_000_000)), "longer than 128 KiB"),
        ("select count(*) as key from (select unnest(range(4000000000)))".to_owned(), "memory_limit"),
    ] {
        project.write(
            "rules/large.toml",
            format!("severity = 'warning'\ntitle = 'large'\nmessage = 'large'\nsql = '{sql}'"),
        );
        project.try_run().exits(4).says("large").says(message);
    }
}

/// The engine cannot tell how many rows this has, and hands them out as many parts of one large array.
const NODES: &str = "(select distinct arrow_cast(concat('node-with-a-long-name-', n), 'Utf8View') as node, n \
    from (select unnest(range(300000)) as n))";

#[test]
fn rows_that_share_memory_are_not_counted_once_for_each_batch() {
    let project = published();
    // The numbers start at 0, so six of them are not above 5.
    project.expect(&format!("select count(node) from {NODES} join (values (5)) v (low) on n > low"), &["299994"]);
    let backwards = format!("select node, row_number() over (order by node desc) as back from {NODES}");
    let both_ways = format!("select back + row_number() over (order by node) as places from ({backwards})");
    project.expect(&format!("select min(places) as low, max(places) as high from ({both_ways})"), &["300001 300001"]);
}

#[test]
fn a_join_without_keys_that_lacks_memory_says_so_and_a_recursive_one_runs_each_round() {
    let project = published();
    let wide = "(select repeat('x', 1000) || n as text from (select unnest(range(300000)) as n))";
    let sql = format!("select count(*) from {wide} left join (select unnest(['y', 'z']) as high) on text < high");
    project.command(&["query", &sql]).exits(1).says("needs more memory").never_says("bug");
    let counting = "select 1 as n union all select n + 1 from t join (select unnest([4]) as high) on n < high";
    project.expect(&format!("with recursive t as ({counting}) select sum(n) from t"), &["10"]);
}
