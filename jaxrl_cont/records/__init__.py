"""Learning curves of a fixed size, by episode or by step."""

from jaxrl_cont.records.by_episode import ByEpisode
from jaxrl_cont.records.by_step import ByStep
from jaxrl_cont.records.names import RESERVED, check_names
from jaxrl_cont.records.tally import Tally

__all__ = ["RESERVED", "ByEpisode", "ByStep", "Tally", "check_names"]
