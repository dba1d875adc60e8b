//! Slack's incoming webhooks.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Message;
use super::post::{get, outcome, post};
use crate::secret::Secret;
use crate::state::Outcome;

const HEADER_CHARS: usize = 150;
const SECTION_CHARS: usize = 3000;

pub fn send(url: &Secret, message: &Message) -> Result<Outcome> {
    Ok(outcome(&post(url, |request| Ok(request.json(&payload(message))))?, Outcome::Sent))
}

/// Shows that the host answers. Slack also says so if the webhook is gone.
pub fn probe(url: &Secret) -> Result<String> {
    let answer = get(url)?;
    ensure!(!matches!(answer.status.as_u16(), 403 | 404 | 410), "{}; make a new incoming webhook", answer.summary());
    Ok("its host answers; `gpuledger drill` proves the rest".to_owned())
}

/// Plain text throughout, so that nothing in a tag becomes a mention, a link or formatting.
fn payload(message: &Message) -> Value {
    let plain = |text: &str, most: usize| json!({"type": "plain_text", "text": escaped(text, most), "emoji": false});
    let mut blocks = vec![json!({"type": "header", "text": plain(&message.title(), HEADER_CHARS)})];
    let more = message.command().map(|command| format!("For more, run: {command}"));
    for text in [Some(message.text()), more].into_iter().flatten().filter(|text| !text.is_empty()) {
        blocks.push(json!({"type": "section", "text": plain(&text, SECTION_CHARS)}));
    }
    let origin = format!("{} · {}", message.alert.severity, message.alert.rule);
    blocks.push(json!({"type": "context", "elements": [plain(&origin, HEADER_CHARS)]}));
    json!({"text": escaped(&message.subject(), SECTION_CHARS), "mrkdwn": false, "blocks": blocks})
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
