"""Two made-up catalogs for recalls, in the DataHub SDK's classes. Only their dates say what is affected."""

from datetime import UTC, date, datetime, timedelta
from itertools import cycle

from datahub.emitter import mce_builder as build
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal
from datahub.emitter.rest_emitter import DatahubRestEmitter
from datahub.metadata import schema_classes as sdk

WINDOW = ("2026-03-02", "2026-03-22")
CAMERA = build.make_dataset_urn("kafka", "rigs.camera_7")
VENDOR = build.make_dataset_urn("s3", "vendors/label_vendor")
SITES = ("lyon", "osaka", "reno")


def robots():
    """47 affected and 71 spared, by training data, with intervals in custom properties."""
    records, captures = [], {}
    other_camera = build.make_dataset_urn("kafka", "rigs.camera_9")
    for camera, short, days in ((CAMERA, "cam7", range(90)), (other_camera, "cam9", range(28, 35))):
        records += _dataset(camera)
        for number in days:
            day = date(2026, 2, 1) + timedelta(days=number)
            urn = captures[short, day] = build.make_dataset_urn("s3", f"captures/{short}_take{number}")
            records += _dataset(urn, [camera], data_start=f"{day}T06:00:00Z", data_end=f"{day}T18:00:00Z")

    def training_set(name, *stretches):
        days = {
            key: urn
            for key, urn in captures.items()
            if any(key[0] == short and first <= f"{key[1]:%m-%d}" <= last for short, first, last in stretches)
        }
        urn, held = build.make_dataset_urn("s3", f"sets/{name}"), [str(day) for _, day in days]
        records.extend(_dataset(urn, days.values(), data_start=min(held), data_end=max(held)))
        return urn

    winter = training_set("winter", ("cam7", "02-01", "03-01"))
    march = training_set("march", ("cam7", "02-20", "03-10"))
    april = training_set("april", ("cam7", "03-23", "04-20"))
    # Its own interval spans the window, which it fills from the other camera.
    mixed = training_set(
        "mixed", ("cam7", "02-10", "02-28"), ("cam9", "03-01", "03-07"), ("cam7", "04-01", "04-10")
    )
    elsewhere = training_set("elsewhere", ("cam9", "03-01", "03-07"))
    run = "urn:li:dataProcessInstance:tune-grasp"
    records += _run(run, "2026-04-24", inputs=[model_urn("grasp_v2"), april])
    numbers, sites = iter(range(1, 1000)), cycle(SITES)
    for name, data, created, units, jobs in (
        ("grasp_v1", winter, "2026-03-05", 26, []),
        ("grasp_v2", march, "2026-03-15", 32, []),
        ("grasp_v2_tuned", april, "2026-04-25", 15, [run]),
        ("grasp_v3", april, "2026-04-28", 25, []),
        ("navigate_v1", mixed, "2026-04-15", 20, []),
        ("dock_v1", elsewhere, "2026-03-12", 6, []),
    ):
        fleet = {f"robot_{next(numbers):03}": next(sites) for _ in range(units)}
        records += _model(name, created, fleet, trainingJobs=jobs)
        records += _about(model_urn(name), sdk.TrainingDataClass([sdk.BaseDataClass(data)]))
    return records


def fraud():
    """31 affected and 23 spared, by runs, a job and a feature, with intervals in partition names."""
    records, labels = _dataset(VENDOR), {}
    for day in ("02-15", "03-01", "03-02", "03-22", "03-23", "04-05"):
        labels[day] = build.make_dataset_urn("s3", f"labels/dt=2026-{day}")
        records += _dataset(labels[day], [VENDOR])
    numbers, regions = iter(range(1, 1000)), cycle(("eu-west", "us-east"))

    def scorer(name, created, units, **links):
        endpoints = {f"endpoint_{next(numbers):02}": next(regions) for _ in range(units)}
        records.extend(_model(name, created, endpoints, **links))

    for name, days, units in (("scorer_1", ("02-15", "03-01"), 9), ("scorer_2", ("03-01", "03-02"), 19)):
        logged, run = build.make_dataset_urn("mlflow", f"{name}_input"), f"urn:li:dataProcessInstance:{name}"
        records += _dataset(logged, [labels[day] for day in days])
        records += _run(run, "2026-03-09", inputs=[], inputEdges=[sdk.EdgeClass(logged)])
        scorer(name, "2026-03-10", units, trainingJobs=[run])
    feature = build.make_ml_feature_urn("merchant", "chargeback_rate")
    records += _about(feature, sdk.MLFeaturePropertiesClass(sources=[labels["03-22"]]))
    scorer("scorer_3", "2026-03-30", 12, mlFeatures=[feature])
    job = build.make_data_job_urn("airflow", "fraud", "train")
    records += _about(job, sdk.DataJobInputOutputClass([labels["03-23"], labels["04-05"]], []))
    scorer("scorer_4", "2026-04-10", 10, trainingJobs=[job])
    # It read the vendor's data whole, so only its training time clears it.
    records += _run("urn:li:dataProcessInstance:scorer_0", "2026-01-19", inputs=[VENDOR])
    scorer("scorer_0", "2026-01-20", 4, trainingJobs=["urn:li:dataProcessInstance:scorer_0"])
    return records


def emit(world, records):
    """Through the SDK's own emitter, to the world's local DataHub."""
    emitter = DatahubRestEmitter(world.hub_url, token="ingestion")
    try:
        emitter.emit_mcps(records)
    finally:
        emitter.close()
    world.hub.settle()


def model_urn(name):
    return build.make_ml_model_urn("sagemaker", name, "PROD")


def deployment_urn(name):
    return build.make_ml_model_deployment_urn("sagemaker", name, "PROD")


def _about(urn, *aspects):
    return [Proposal(entityUrn=urn, aspect=aspect) for aspect in aspects]


def _millis(day):
    return int(datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC).timestamp() * 1000)


def _dataset(urn, reads=(), **properties):
    lineage = [sdk.UpstreamLineageClass([sdk.UpstreamClass(up, "TRANSFORMED") for up in reads])]
    return _about(urn, sdk.DatasetPropertiesClass(customProperties=properties), *(lineage if reads else []))


def _run(urn, day, **inputs):
    stamp = sdk.AuditStampClass(_millis(day), "urn:li:corpuser:datahub")
    properties = sdk.DataProcessInstancePropertiesClass(name=urn.rpartition(":")[2], created=stamp)
    return _about(urn, properties, sdk.DataProcessInstanceInputClass(**inputs))


def _model(name, day, units, **links):
    deployments = [deployment_urn(unit) for unit in units]
    created = sdk.TimeStampClass(_millis(day))
    properties = sdk.MLModelPropertiesClass(name=name, created=created, deployments=deployments, **links)
    records = _about(model_urn(name), properties)
    for urn, site in zip(deployments, units.values(), strict=True):
        state = sdk.MLModelDeploymentPropertiesClass(customProperties={"site": site}, status="IN_SERVICE")
        records += _about(urn, state)
    return records
