//! The metrics that are kept, and the range in which each is believable.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gauge {
    Utilization,
    /// The profiling counterpart of utilization, and the only one that a MIG slice has.
    Engine,
    Tensor,
    Memory,
    Power,
    Xid,
    Ecc,
}

pub const GAUGES: usize = Gauge::Ecc as usize + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gpu(Gauge),
    Kube,
}

#[derive(Debug)]
pub struct Metric {
    pub name: &'static str,
    pub kind: Kind,
    /// Valid readings run from 0 to this. DCGM's sentinels for "no value" lie above every one.
    pub highest: f64,
}

impl Metric {
    pub fn named(name: &str) -> Option<&'static Self> {
        EXPORTED.iter().chain(OTHERS).find(|metric| metric.name == name)
    }

    pub fn accepts(&self, value: f64) -> bool {
        (0.0..=self.highest).contains(&value)
    }
}

const fn gpu(name: &'static str, gauge: Gauge) -> Metric {
    let highest = match gauge {
        Gauge::Utilization => 100.0,
        Gauge::Engine | Gauge::Tensor => 1.0,
        Gauge::Memory => 4_000_000.0,
        Gauge::Power => 5000.0,
        Gauge::Xid => 1000.0,
        Gauge::Ecc => 1e9,
    };
    Metric { name, kind: Kind::Gpu(gauge), highest }
}

const fn kube(name: &'static str) -> Metric {
    Metric { name, kind: Kind::Kube, highest: 1e10 }
}

/// What dcgm-exporter, in each of its generations, and kube-state-metrics export.
pub static EXPORTED: [Metric; 23] = [
    gpu("DCGM_FI_DEV_GPU_UTIL", Gauge::Utilization),
    gpu("DCGM_FI_DEV_GPU_UTIL_RATIO", Gauge::Utilization),
    gpu("dcgm_gpu_utilization", Gauge::Utilization),
    gpu("DCGM_FI_PROF_GR_ENGINE_ACTIVE", Gauge::Engine),
    gpu("DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO", Gauge::Engine),
    gpu("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", Gauge::Tensor),
    gpu("DCGM_FI_PROF_TENSOR_UTIL_RATIO", Gauge::Tensor),
    gpu("DCGM_FI_DEV_FB_USED", Gauge::Memory),
    gpu("dcgm_fb_used", Gauge::Memory),
    gpu("DCGM_FI_DEV_POWER_USAGE", Gauge::Power),
    gpu("dcgm_power_usage", Gauge::Power),
    gpu("DCGM_FI_DEV_XID_ERRORS", Gauge::Xid),
    gpu("DCGM_FI_DEV_XID_ERROR", Gauge::Xid),
    gpu("dcgm_xid_errors", Gauge::Xid),
    gpu("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", Gauge::Ecc),
    kube("kube_node_info"),
    kube("kube_pod_labels"),
    kube("kube_pod_info"),
    kube("kube_pod_owner"),
    kube("kube_pod_status_phase"),
    kube("kube_pod_start_time"),
    kube("kube_pod_completion_time"),
    kube(POD_REQUESTS),
];

pub const POD_REQUESTS: &str = "kube_pod_container_resource_requests";
/// The requested resources that are accelerators, as a Prometheus pattern.
pub const ACCELERATOR_RESOURCES: &str =
    "nvidia_com_gpu|nvidia_com_gpu_shared|nvidia_com_mig_.*|amd_com_gpu|aws_amazon_com_neuron|habana_ai_gaudi";

// nvidia-smi's readings take the names that the CloudWatch agent gives them.
pub static SMI_UTILIZATION: Metric = gpu("nvidia_smi_utilization_gpu", Gauge::Utilization);
pub static SMI_MEMORY: Metric = gpu("nvidia_smi_memory_used", Gauge::Memory);
pub static SMI_POWER: Metric = gpu("nvidia_smi_power_draw", Gauge::Power);
pub static SMI_ECC: Metric = gpu("nvidia_smi_ecc_errors_uncorrected", Gauge::Ecc);
/// The sum over a host's GPUs, of which there are at most 16. The SQL divides it by the billed number.
pub static SAGEMAKER_UTILIZATION: Metric =
    Metric { name: "sagemaker_gpu_utilization", kind: Kind::Gpu(Gauge::Utilization), highest: 1600.0 };

static OTHERS: [&Metric; 5] = [&SMI_UTILIZATION, &SMI_MEMORY, &SMI_POWER, &SMI_ECC, &SAGEMAKER_UTILIZATION];
