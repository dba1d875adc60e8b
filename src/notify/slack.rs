//! Slack's incoming webhooks.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::http;
use crate::secret::Secret;
use crate::state::{Alert, Outcome};

const TIMEOUT: Duration = Duration::from_secs(20);
const HEADER_CHARS: usize = 150;
const SECTION_CHARS: usize = 3000;

pub fn send(url: &Secret, alert: &Alert) -> Result<Outcome> {
    let client = http::client(TIMEOUT, None)?;
    let request =
        || Ok(client.post(url.expose()).json(&payload(alert)).build().map_err(reqwest::Error::without_url)?);
    // A webhook takes about one message a second, so several alerts in one run meet its limit.
    let answer = http::send_with_retries(&client, request, |answer| answer.status == 429)?;
    Ok(if answer.status.is_success() {
        Outcome::Sent
    } else if answer.is_temporary_failure() {
        Outcome::Failed(answer.summary())
    } else {
        Outcome::Dead(answer.summary())
    })
}

/// A GET posts nothing. It shows that the host answers, and Slack says so if the webhook is gone.
pub fn probe(url: &Secret) -> Result<String> {
    let client = http::client(TIMEOUT, None)?;
    let answer = http::send(&client, client.get(url.expose()).build().map_err(reqwest::Error::without_url)?)?;
    ensure!(!matches!(answer.status.as_u16(), 403 | 404 | 410), "{}; make a new incoming webhook", answer.summary());
    Ok("its host answers; only a real message can prove the webhook".to_owned())
}

/// Plain text throughout, so that nothing in a tag becomes a mention, a link or formatting.
fn payload(alert: &Alert) -> Value {
    let plain = |text: &str, most: usize| json!({"type": "plain_text", "text": escaped(text, most), "emoji": false});
    let mut blocks = vec![json!({"type": "header", "text": plain(&alert.title, HEADER_CHARS)})];
    let more = alert.command.as_ref().map(|command| format!("For more, run: {command}"));
    for text in [Some(&alert.message), more.as_ref()].into_iter().flatten().filter(|text| !text.is_empty()) {
        blocks.push(json!({"type": "section", "text": plain(text, SECTION_CHARS)}));
    }
    blocks.push(
        json!({"type": "context", "elements": [plain(&format!("{} · {}", alert.severity, alert.rule), HEADER_CHARS)]}),
    );
    let text = escaped(&format!("[{}] {}", alert.severity, alert.title), SECTION_CHARS);
    json!({"text": text, "mrkdwn": false, "blocks": blocks})
}

/// At most `most` characters once escaped, and never cut inside an escape.
fn escaped(text: &str, most: usize) -> String {
    let (mut result, mut length) = (String::new(), 0);
    for letter in text.chars() {
        let spelled = match letter {
            '&' => "&amp;".to_owned(),
            '<' => "&lt;".to_owned(),
            '>' => "&gt;".to_owned(),
            other => other.to_string(),
        };
        length += spelled.chars().count();
        if length >= most {
            result.push('…');
            break;
        }
        result.push_str(&spelled);
    }
    result
}

#[cfg(test)]
mod tests {
    use super::escaped;

    #[test]
    fn a_long_text_is_cut_between_escapes() {
        assert_eq!(escaped("<!channel> & co", 100), "&lt;!channel&gt; &amp; co");
        assert_eq!(escaped("ab<<<", 9), "ab&lt;…");
    }
}
