//! Through WebDriver. With `GPULEDGER_SCREENSHOTS` set to a folder, each page is saved there, wide and narrow.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{Server, curl};
use crate::reporting::{FORMULA, MARKUP, company, idle_company};
use crate::support::*;

pub struct Browser {
    session: String,
    _driver: Server,
}

impl Browser {
    pub fn start() -> Self {
        let mut driver = Server::new();
        let (url, port) = (driver.url(), driver.address.rsplit(':').next().unwrap().to_owned());
        driver.start(&mut driver.command(&format!("chromedriver --port={port}")), &format!("{url}/status"));
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server";
        let mut flags: Vec<String> = flags.split(' ').map(Into::into).collect();
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".to_owned());
        flags.push(format!("--user-data-dir={}", driver.path("profile").display()));
        // Chromium will not start as root with its sandbox.
        flags.extend((whoami::username().unwrap() == "root").then(|| "--no-sandbox".to_owned()));
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "WARNING"}, "timeouts": {"implicit": 30_000}});
        let mut browser = Self { session: format!("{url}/session"), _driver: driver };
        let id = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}}))["sessionId"]
            .as_str()
            .unwrap()
            .to_owned();
        browser.session += &format!("/{id}");
        browser
    }

    fn call(&self, path: &str, body: Value) -> Value {
        Outcome::of(curl(&format!("{}{path}", self.session)).args(["--json", &body.to_string()])).exits(0).json()["value"].take()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    pub fn open(&self, url: &str) -> &Self {
        self.call("/url", json!({"url": url}));
        self
    }

    fn script(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Waits for it to be there.
    fn element(&self, xpath: &str) -> String {
        let found = self.call("/element", json!({"using": "xpath", "value": xpath}));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    /// By the keyboard, as everything must work.
    fn press(&self, words: &str) -> &Self {
        self.keys(&format!("//*[self::a or self::button][normalize-space() = '{words}']"), "\u{e007}")
    }

    fn fill(&self, name: &str, text: &str) -> &Self {
        self.keys(&format!("//*[@name = '{name}']"), text)
    }

    fn keys(&self, xpath: &str, text: &str) -> &Self {
        self.call(&format!("{}/value", self.element(xpath)), json!({"text": text}));
        self
    }

    fn shows(&self, words: &str) -> &Self {
        self.element(&format!("//body[contains(., '{words}')]"));
        self
    }

    fn sign_in(&self, served: &Served, token: &str) -> &Self {
        self.open(&format!("{}/sign-in", served.url)).fill("token", token).press("Sign in").shows("Sign out")
    }

    /// Nothing is in the console, no script is in the page, and nothing makes it scroll sideways, at either width.
    pub fn is_sound(&self, name: &str) -> &Self {
        for (width, scheme) in [(360, "dark"), (1280, "light")] {
            self.devtools(
                "Emulation.setDeviceMetricsOverride",
                json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false}),
            );
            self.devtools(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            );
            if let Ok(folder) = std::env::var("GPULEDGER_SCREENSHOTS") {
                let clip = json!({"x": 0, "y": 0, "width": width, "height": self.script("document.documentElement.scrollHeight"), "scale": 1});
                let picture =
                    self.devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true, "clip": clip}));
                std::fs::write(
                    format!("{folder}/{name}-{width}.png"),
                    BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap(),
                )
                .unwrap();
            }
            let faults = self.script(
                "[document.documentElement.scrollWidth > document.documentElement.clientWidth, document.scripts.length,
                [...document.querySelectorAll('.figures strong')].some(figure => figure.scrollWidth > figure.clientWidth)]",
            );
            assert_eq!(faults, json!([false, 0, false]), "{name} at {width}");
        }
        assert_eq!(self.call("/se/log", json!({"type": "browser"})), json!([]), "{name}");
        self
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        curl(&self.session).args(["--request", "DELETE"]).output().ok();
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn every_page_of_the_demo_loads_cleanly_and_a_team_leads_to_a_run() {
    let project = Project::new("");
    let served = Served::by(
        project.bare_command().args(words("demo --serve --listen 127.0.0.1:0 --as-of 2026-02-25T09:00:00Z")),
    );
    let browser = Browser::start();
    browser.open(&served.url).is_sound("overview");
    for (tab, words) in [
        ("Runs", "Most expensive first"),
        ("Fleet", "Machines by hour"),
        ("Commitments", "Least used first"),
        ("Approvals", "Waiting for a decision"),
        ("Alerts", "The most severe first"),
        ("Explore", "Month by month"),
        ("Statement", "Subtotal"),
        ("Ledger", "amortized and net"),
        ("Data health", "Billing data through"),
        ("Advice", "Monthly saving"),
    ] {
        browser.press(tab).shows(words).is_sound(&tab.to_lowercase().replace(' ', "-"));
    }
    browser.keys("//td/a", "\u{e007}").shows("Assumptions").is_sound("advice-item");
    browser.press("Teams").shows("GPU usage").is_sound("teams");
    browser.press("research").shows("GPU spend of research").is_sound("team");
    browser
        .keys("//a[starts-with(@href, '/run?')]", "\u{e007}")
        .shows("Attempts")
        .shows("GPUs over time")
        .shows("Bill lines")
        .is_sound("run");
    browser
        .open(&format!("file://{}", project.path("gpuledger-demo/report.html").display()))
        .shows("GPU spend of the company")
        .is_sound("report");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_request_is_taken_through_to_approval_and_hostile_names_are_harmless() {
    let project = company("");
    let (ada, grace) = (project.token("ada", "approve", "research"), project.token("grace", "approve", "*"));
    let (served, browser) = (project.serve(), Browser::start());
    browser.open(&served.url).shows("Your token").is_sound("sign-in");
    browser.sign_in(&served, &ada).press("Approvals").press("Ask for approval").shows("five minutes");
    browser
        .fill("instance_type", "p5.48xlarge")
        .fill("hours", "10")
        .fill("purpose", MARKUP)
        .press("See the estimate")
        .shows("$1,320.96")
        .is_sound("checklist");
    browser
        .fill("why_gpus", "it needs 640 GB")
        .fill("why_not_spot", "a deadline")
        .fill("checkpoint", "hourly")
        .press("Send the request");
    browser
        .shows("Request 1 of research")
        .shows("Nobody decides on their own request")
        .press("Sign out")
        .shows("Your token");
    browser.sign_in(&served, &grace).press("Approvals").shows("Waiting for a decision").is_sound("approvals-waiting");
    browser.press("Request 1").shows(MARKUP).is_sound("approval").press("Approve").shows("Approved by");
    project.expect("select status, amount, approved_by from approvals", &["approved 550.4 grace"]);

    for team in [MARKUP, FORMULA] {
        browser
            .press("Teams")
            .shows("GPU usage")
            .press(team)
            .shows(&format!("GPU spend of {team}"))
            .is_sound("hostile");
        browser
            .keys("//a[starts-with(@href, '/run?')]", "\u{e007}")
            .shows("Bill lines")
            .is_sound("hostile")
            .open(&served.url);
    }
}

#[test]
#[ignore = "needs chromium, chromedriver and oidc-provider-mock"]
fn a_person_signs_in_through_an_openid_provider_and_approves_on_a_phone() {
    let mut provider = Server::new();
    let (issuer, address) = (provider.url(), super::free_address());
    let mut command =
        provider.command(&format!("oidc-provider-mock --port {}", provider.address.rsplit(':').next().unwrap()));
    for (name, is_verified, group) in [("grace", true, "leads"), ("mallory", false, "leads"), ("eve", true, "sales")] {
        let claims = json!({"sub": name, "email": format!("{name}@example.com"), "email_verified": is_verified, "groups": [group]});
        command.args(["--user-claims", &claims.to_string()]);
    }
    provider.start(&mut command, &format!("{issuer}/.well-known/openid-configuration"));
    let project = Project::new(&format!(
        "[gate]\napprovers = 'grace'\n[teams.research]\ngpu_budget = 1000\n[people]\ngrace.aliases = 'grace@example.com'\n\
         [server]\nurl = 'http://{address}'\n[server.oidc]\nissuer = '{issuer}'\nclient_id = 'gpuledger'\nclient_secret = 'secret'\n\
         [[server.oidc.access]]\ngroups = 'leads'\nteams = 'research'\nrole = 'approve'"
    ));
    let ada = project.token("ada", "request", "research");
    let served = Served::by(project.with_settings().args(["serve", "--listen", &address]));
    served.gate(&ada, &format!("request {} {}", crate::gate::TWO_NODES, crate::gate::ANSWERS)).exits(0);
    served.send("GET", "/sign-in/callback?code=x&state=x", &[], "").is(403).says("not started in this browser");

    let browser = Browser::start();
    browser.open(&format!("{}/approval?id=1", served.url)).shows("company account").is_sound("sign-in-provider");
    let phone = json!({"width": 360, "height": 640, "deviceScaleFactor": 2, "mobile": true});
    browser.devtools("Emulation.setDeviceMetricsOverride", phone.clone());
    for (name, outcome) in
        [("mallory", "has not verified"), ("eve", "has no access"), ("grace", "Request 1 of research")]
    {
        browser.press("Sign in with your company account");
        browser.keys(&format!("//button[@name = 'sub' and @value = '{name}']"), "\u{e007}").shows(outcome);
    }
    // The refusals, and the provider's own page, have left their lines in the console.
    browser.call("/se/log", json!({"type": "browser"}));
    browser.shows("$1,000.00 of $1,000.00").shows("not standing").is_sound("approval-by-provider");
    browser.devtools("Emulation.setDeviceMetricsOverride", phone);
    let is_in_view = "document.querySelector('[value=approve]').getBoundingClientRect().bottom <= innerHeight";
    assert_eq!(browser.script(is_in_view), true);
    browser.call(&format!("{}/click", browser.element("//button[@value = 'approve']")), json!({}));
    browser.shows("Approved by").is_sound("approval-granted");
    project.expect("select person, via from audit_trail where action = 'approved'", &["grace OpenID Connect"]);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_team_s_lead_explores_silences_and_dismisses_and_gains_nothing_of_another_team() {
    let project = idle_company();
    let (grace, lin) = (project.token("grace", "approve", "research"), project.token("lin", "view", "research"));
    let (served, browser) = (project.serve(), Browser::start());
    let sees_only_its_team = || assert_eq!(browser.script(r"/\bvision\b/.test(document.body.innerText)"), false);
    browser.sign_in(&served, &grace).press("Explore").shows("By team").press("research").shows("By project");
    browser
        .fill("then_by", "state")
        .fill("filter", "state")
        .fill("value", "idle")
        .press("Show")
        .shows("state: idle")
        .is_sound("explore-narrowed");
    sees_only_its_team();
    browser.press("$336.00").shows("over 336 rows").press("Cost").element("//th[@aria-sort = 'descending']");
    browser
        .open(&format!("{}/explore?from=2026-02-08&to=2026-02-14", served.url))
        .fill("compare", "previous")
        .press("Show");
    browser.shows("against 2026-02-01 to 2026-02-07").is_sound("explore-compared");
    sees_only_its_team();

    browser.press("Alerts").shows("The most severe first");
    sees_only_its_team();
    browser.press("Open or silence").shows("Silence it").is_sound("alert").fill("reason", MARKUP).press("Silence");
    browser.shows(&format!("by grace: {MARKUP}")).fill("reason", "it is over").press("Unsilence").shows("Silence it");
    browser.press("Advice").shows("Monthly saving");
    sees_only_its_team();
    browser
        .keys("//td/a", "\u{e007}")
        .shows("Dismiss it")
        .fill("reason", "a standby")
        .press("Dismiss")
        .shows("Restore it");
    browser.shows("a standby").fill("reason", "no longer").press("Restore").shows("Dismiss it");
    project.expect("select count(*) from audit_trail where person = 'grace' and team = 'research'", &["4"]);

    browser.press("Sign out").shows("Your token").sign_in(&served, &lin);
    browser.open(&format!("{}/advice?item=idle/i-research", served.url)).shows("needs the role request");
    browser.open(&format!("{}/advice?item=idle/i-vision", served.url)).shows("not for your teams");
}
