from .background import why_not_empty as why_not_empty
from .job import StackOutcome as StackOutcome
from .job import acquire_stack as acquire_stack
from .plan import StackPlan as StackPlan
from .plan import bench_schedule as bench_schedule
from .plan import stack_duration_s as stack_duration_s
from .plan import stage_limits as stage_limits
