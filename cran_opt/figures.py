"""The figures, as functions of tables.

Each takes a table of runs, or the summary that `cran-opt figures` saves as the figure's CSV, and
gives a matplotlib `Figure`. With `ax` it draws there: its first panel in one `Axes`, or as many
panels as there are in a list. `policies` chooses among the table's, `labels` maps a name to its
text in the legend, `bands=False` leaves out the intervals, and `style="ieee"` fits one column.
Labels are plain text, unless `math=True` makes `$...$` in them mathematics.
"""

from cran_opt.comparisons.against import against
from cran_opt.plots.network_map import network_map
from cran_opt.plots.policy_costs import ranking
from cran_opt.studies.algorithms import one_frame, running_index
from cran_opt.studies.batteries import battery_size, battery_week
from cran_opt.studies.channel_errors import channel_error
from cran_opt.studies.daily import daily_cycle
from cran_opt.studies.energy_mix import energy_mix
from cran_opt.studies.final_purchases import final_purchase
from cran_opt.studies.fronthaul_capacity import fronthaul
from cran_opt.studies.learning_curves import cost_over_slots, cumulative_regret
from cran_opt.studies.paper_market import market_study
from cran_opt.studies.payback import battery_payback
from cran_opt.studies.sensitivity import sensitivity
from cran_opt.studies.sinr_targets import sinr_target
from cran_opt.studies.sleep import sleep_savings

__all__ = [
    "against",
    "battery_payback",
    "battery_size",
    "battery_week",
    "channel_error",
    "cost_over_slots",
    "cumulative_regret",
    "daily_cycle",
    "energy_mix",
    "final_purchase",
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
