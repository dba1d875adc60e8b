//! EC2's list of instances.

use anyhow::Result;
use serde::Deserialize;

use super::{List, QueryApi};
use crate::config::AwsSettings;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    #[serde(rename = "instanceId")]
    pub id: String,
    pub launch_time: String,
    #[serde(default)]
    pub private_dns_name: String,
    #[serde(default)]
    pub private_ip_address: String,
    #[serde(default)]
    tag_set: List<Tag>,
}

impl Instance {
    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tag_set.member.iter().find(|tag| tag.key == key).map(|tag| tag.value.as_str())
    }
}

#[derive(Deserialize)]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    reservation_set: List<Reservation>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reservation {
    instances_set: List<Instance>,
}

/// The region, and the instances that are running or starting in it.
pub fn running_instances(settings: &AwsSettings) -> Result<(String, Vec<Instance>)> {
    let api = QueryApi::new(settings, "ec2", "ec2", "2016-11-15")?;
    let parameters = [
        ("MaxResults", "1000"),
        ("Filter.1.Name", "instance-state-name"),
        ("Filter.1.Value.1", "running"),
        ("Filter.1.Value.2", "pending"),
    ];
    let parameters = parameters.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let pages = api.pages("DescribeInstances", &parameters, |page: &Page| page.next_token.clone())?;
    let reservations = pages.into_iter().flat_map(|page| page.reservation_set.member);
    Ok((api.session.region().to_owned(), reservations.flat_map(|found| found.instances_set.member).collect()))
}
