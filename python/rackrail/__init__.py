"""From fresh GPU servers to a verified vLLM endpoint: the Python API over the collection rackrail.vllm."""

from rackrail.batch.running import BatchResult, run_batch
from rackrail.bench.figures import Benchmark
from rackrail.bench.running import run_bench
from rackrail.cluster import Cluster
from rackrail.doctor.files import diagnose_logs
from rackrail.errors import ClusterError, InputError, LabError, RackrailError
from rackrail.evaluate.record import Evaluation
from rackrail.evaluate.running import run_evaluation
from rackrail.events import Event
from rackrail.fitting import fit
from rackrail.jobs.ray_jobs import Job, RayJobs
from rackrail.journal import LogLine
from rackrail.recipes import Recipe, Recipes, list_recipes, show_recipe
from rackrail.results import Diagnosis, Export, FabricReport, Fit, Gathered, Outcome, Plan, Report, Status, Usage
from rackrail.scaffold import NewInventory, init, init_for_model
from rackrail.tune.record import Tuning
from rackrail.tune.running import run_tune
from rackrail.tunnel import Tunnel, TunnelInfo

__all__ = [
    "BatchResult",
    "Benchmark",
    "Cluster",
    "ClusterError",
    "Diagnosis",
    "Evaluation",
    "Event",
    "Export",
    "FabricReport",
    "Fit",
    "Gathered",
    "InputError",
    "Job",
    "LabError",
    "LogLine",
    "NewInventory",
    "Outcome",
    "Plan",
    "RackrailError",
    "RayJobs",
    "Recipe",
    "Recipes",
    "Report",
    "Status",
    "Tuning",
    "Tunnel",
    "TunnelInfo",
    "Usage",
    "diagnose_logs",
    "fit",
    "init",
    "init_for_model",
    "list_recipes",
    "run_batch",
    "run_bench",
    "run_evaluation",
    "run_tune",
    "show_recipe",
]
