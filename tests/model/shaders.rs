//! Every shader is valid, and translates for every platform.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use mansf::bench::{RandomMarket, Shape};
use mansf::gpu::{GpuOptions, KernelTarget};
use mansf::market::{Market, Rules, synthetic};
use mansf::schedule::{Loss, Scheduler, Work};
use mansf::sentence::{Runner, SentenceModel};
use mansf::{Gpu, Model, Run, Training, Variant, check};
use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use crate::adapters::{open, portable};
use crate::support::{small, work};

/// Returns the HLSL.
fn translate(shader: &str, source: &str, capabilities: Capabilities) -> String {
    let module =
        naga::front::wgsl::parse_str(source).unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = info.unwrap_or_else(|error| panic!("{shader}: {}", error.emit_to_string(source)));

    // Storage is not coherent within a dispatch, so no kernel may count on a barrier for it.
    assert!(!source.contains("storageBarrier") && !source.contains("textureBarrier"), "{shader}");

    let options = spv::Options { lang_version: (1, 3), ..Default::default() };
    assert_eq!(spv::write_vec(&module, &info, &options, None).unwrap()[0], 0x0723_0203, "{shader}");

    let options = msl::Options { lang_version: (2, 3), ..Default::default() };
    let (metal, translation) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
    assert!(metal.contains("kernel void") && translation.entry_point_names[0].is_ok(), "{shader}");

    // As wgpu has them for a shader without run-time checks.
    let options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_0,
        special_constants_binding: Some(hlsl::BindTarget { space: 9, ..Default::default() }),
        zero_initialize_workgroup_memory: false,
        restrict_indexing: false,
        force_loop_bounding: false,
        ..Default::default()
    };
    let pipeline = Default::default();
    let mut text = String::new();
    let reflection = hlsl::Writer::new(&mut text, &options, &pipeline).write(&module, &info, None).unwrap();
    assert!(text.contains("[numthreads(") && reflection.entry_point_names[0].is_ok(), "{shader}");
    let mut types = BTreeSet::new();
    assert!(text.lines().filter(|line| line.starts_with("typedef ")).all(|line| types.insert(line)), "{shader}");
    text
}

/// A kernel that a model uses.
struct Kernel {
    shader: &'static str,
    wgsl: String,
    /// As lavapipe gets it, with its tensors in storage images.
    wgsl_with_images: String,
    capabilities: Capabilities,
}

/// Every kernel of every model, for each kernel target.
static KERNELS: LazyLock<Vec<Kernel>> = LazyLock::new(|| {
    let create_market = |lookback, features| {
        let shape = Shape { stocks: 9, days: 2, posts_per_day: 0.3, degree: 4, embedding: 10, ..Shape::default() };
        RandomMarket::new(Shape { lookback, features, ..shape }).unwrap()
    };
    let cases = [
        (
            create_market(5, 3),
            Loss::CrossEntropy,
            vec![small(Variant::TextGcn), Model::default(), small(Variant::Stocknet)],
        ),
        (create_market(1, 28), Loss::Correlation, vec![Model { hidden: Some(32), ..small(Variant::Price) }]),
        (create_market(1, 28), Loss::Rank, vec![Model { hidden: Some(32), ..small(Variant::Price) }]),
        (create_market(5, 3), Loss::CrossEntropy, vec![Model { name: Variant::Stocknet, ..Model::default() }]),
    ];
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/known-answers/encoders/tiny");
    let sentences = SentenceModel::open(directory, &mut |_| {}).unwrap();
    let mut kernels = Vec::new();
    for options in [GpuOptions::default(), portable(KernelTarget::Gpu), portable(KernelTarget::Cpu)] {
        let capabilities = if options.portable { Capabilities::empty() } else { Capabilities::SUBGROUP };
        let gpu = open(options.clone());
        for (market, loss, models) in &cases {
            let mut work = Work { loss: *loss, ..work(market, 2) };
            (work.optimiser.clip_norm, work.optimiser.average_steps) = (1.0, if loss.ranks() { 4 } else { 0 });
            work.explain = work.train[..1].to_vec();
            models.iter().for_each(|model| _ = Scheduler::new(&gpu, market, model, &work, 1).unwrap());
        }
        // This case has the bias of a relation's kind.
        check::model(&gpu, &crate::parity::folder("rank")).unwrap();
        measure_importance(&gpu);
        Runner::new(&gpu, &sentences).unwrap().encode(&["up".to_owned()]).unwrap();
        if !options.portable {
            assert!(gpu.measure_peak_throughput().unwrap().gflops > 0.0);
        }
        let sources = gpu.compiled_kernels(false).into_iter().zip(gpu.compiled_kernels(true));
        kernels.extend(sources.map(|((shader, wgsl), (_, wgsl_with_images))| Kernel {
            shader,
            wgsl,
            wgsl_with_images,
            capabilities,
        }));
    }
    kernels
});

fn measure_importance(gpu: &Gpu) {
    let directory = tempfile::tempdir().unwrap();
    synthetic::generate(directory.path(), &synthetic::Recipe { stocks: 6, days: 50, ..Default::default() }).unwrap();
    let market = Market::read(directory.path(), &Rules { lookback: 1, ..Rules::default() }).unwrap();
    let model = Model { features: vec!["close_return".into()], ..small(Variant::Price) };
    let run = Run::train(gpu, &market, &model, &Training { epochs: 1, ..Training::default() }, |_| {}).unwrap();
    assert!(run.importance(gpu, &market, None, |_| {}).unwrap().is_some());
}

/// The shader and the HLSL of each kernel.
fn translate_all() -> BTreeSet<(String, String)> {
    let translate_kernel = |Kernel { shader, wgsl, capabilities, .. }: &Kernel| {
        (format!("{shader}.wgsl"), translate(shader, wgsl, *capabilities))
    };
    KERNELS.iter().map(translate_kernel).collect()
}

#[test]
fn naga_validates_and_translates_every_shader() {
    let seen: BTreeSet<_> = translate_all().into_iter().map(|(shader, _)| shader).collect();
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders")).unwrap().map(Result::unwrap);
    let files = entries.filter(|entry| entry.path().is_file()).map(|entry| entry.file_name().into_string().unwrap());
    assert_eq!(seen, files.collect());
}

#[test]
#[ignore = "needs Chromium and Python on the PATH"]
fn tint_compiles_every_shader() {
    let directory = tempfile::tempdir().unwrap();
    let gpu = open(GpuOptions { half: true, ..GpuOptions::default() });
    let encoder = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/known-answers/encoders/tiny");
    // An adapter without f16 has no kernel for it.
    let half_kernels =
        Runner::new(&gpu, &SentenceModel::open(encoder, &mut |_| {}).unwrap()).map(|_| gpu.compiled_kernels(false));
    let sources = KERNELS
        .iter()
        .flat_map(|kernel| [&kernel.wgsl, &kernel.wgsl_with_images].map(|wgsl| (kernel.shader, wgsl.clone())));
    for (index, (shader, wgsl)) in
        BTreeSet::from_iter(sources.chain(half_kernels.into_iter().flatten())).iter().enumerate()
    {
        fs::write(directory.path().join(format!("{shader}-{index}.wgsl")), wgsl).unwrap();
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tools/check_tint.py");
    let output = Command::new("python3")
        .args([script, "--f16-as-f32", "--timeout", "600"])
        .arg(directory.path())
        .output()
        .unwrap();
    let [report, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{report}{errors}");
    println!("{report}");
}

#[test]
#[ignore = "needs Microsoft's dxc on the PATH"]
fn dxc_compiles_every_shader() {
    let folder = tempfile::tempdir().unwrap();
    for (shader, hlsl) in translate_all() {
        fs::write(folder.path().join("kernel.hlsl"), hlsl).unwrap();
        let arguments = ["-T", "cs_6_0", "-E", "main", "-HV", "2018", "-Ges", "-Fo", "kernel.dxil", "kernel.hlsl"];
        let output = Command::new("dxc").args(arguments).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{shader}: {}", String::from_utf8_lossy(&output.stderr));
    }
}
