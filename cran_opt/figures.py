"""The figures, as functions of tables.

Each takes a table of runs, or the summary that `cran-opt figures` saves as the figure's CSV, and
gives a matplotlib `Figure`. With `ax` it draws there: its first panel in one `Axes`, or as many
panels as there are in a list. `policies` chooses among the table's, `labels` maps a name to its
text in the legend, `bands=False` leaves out the intervals, and `style="ieee"` fits one column.
"""

from cran_opt.plots.network_map import network_map
from cran_opt.plots.policy_costs import cost_over_slots, cumulative_regret, daily_cycle, ranking
from cran_opt.plots.sweep_curves import channel_error, fronthaul, sinr_target, sleep_savings
from cran_opt.studies.battery_size import battery_size, battery_week
from cran_opt.studies.energy_mix import energy_mix, market_study
from cran_opt.studies.one_frame import one_frame, running_index
from cran_opt.studies.sensitivity import sensitivity

__all__ = [
    "battery_size",
    "battery_week",
    "channel_error",
    "cost_over_slots",
    "cumulative_regret",
    "daily_cycle",
    "energy_mix",
    "fronthaul",
    "market_study",
    "network_map",
    "one_frame",
    "ranking",
    "running_index",
    "sensitivity",
    "sinr_target",
    "sleep_savings",
]
