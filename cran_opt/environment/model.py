"""All that a world draws from."""

from dataclasses import dataclass
from typing import Any

from cran_opt.environment.channels import RecordedChannels, SyntheticChannels
from cran_opt.environment.market import Market
from cran_opt.environment.quantities import Quantity
from cran_opt.environment.streams import Calendar
from formulations.arrays import Bools, Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Environment:
    """A scenario in arrays. What is given for each terminal covers the inactive ones too."""

    calendar: Calendar
    network: dict[str, Any]  # the arguments of `Case` that never change
    allowed_links: Bools
    noise_w: Floats
    min_harvest_w: Floats
    harvest_efficiency: Floats
    market: Market
    renewable_w: Quantity
    sinr_db: Quantity
    active_information: Quantity
    active_energy: Quantity
    channels: SyntheticChannels | RecordedChannels

    def quantities(self) -> list[Quantity]:
        """All that may vary, but for the channels."""
        market = self.market
        prices = [
            market.renewable,
            market.ahead,
            market.spot,
            market.sell,
            *(market.dispatch or ()),
        ]
        return [
            *prices,
            self.renewable_w,
            self.sinr_db,
            self.active_information,
            self.active_energy,
        ]
