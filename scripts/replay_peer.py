"""The nautilus_trader backtest of scripts/bench-replay: 50/50, rebalanced at 1% drift."""

import json
import sys
import time

import pandas as pd
from nautilus_trader.backtest.engine import BacktestEngine, BacktestEngineConfig
from nautilus_trader.config import LoggingConfig
from nautilus_trader.model.currencies import ETH, USDT
from nautilus_trader.model.data import Bar, BarType
from nautilus_trader.model.enums import AccountType, OmsType, OrderSide
from nautilus_trader.model.events import OrderFilled
from nautilus_trader.model.objects import Money
from nautilus_trader.persistence.wranglers import BarDataWrangler
from nautilus_trader.test_kit.providers import TestInstrumentProvider
from nautilus_trader.trading.strategy import Strategy

CAPITAL = 10_000
INSTRUMENT = TestInstrumentProvider.ethusdt_binance()
BAR_TYPE = BarType.from_str(f"{INSTRUMENT.id}-1-MINUTE-LAST-EXTERNAL")


class RebalanceStrategy(Strategy):  # type: ignore[misc]
    """Tracks its own balances, which is faster than querying the portfolio per bar."""

    def __init__(self) -> None:
        super().__init__()
        self.cash = float(CAPITAL)
        self.eth_balance = 0.0
        self.equity = 0.0
        self.decision_count = 0
        self.trade_count = 0

    def on_start(self) -> None:
        """Subscribe to the one-minute bars."""
        self.subscribe_bars(BAR_TYPE)

    def on_bar(self, bar: Bar) -> None:
        """Submit a market order if the ETH weight is over 1% from its target."""
        price = bar.close.as_double()
        self.decision_count += 1
        self.equity = self.cash + self.eth_balance * price
        value_delta = self.equity / 2 - self.eth_balance * price
        if abs(value_delta) > self.equity / 100:
            side = OrderSide.BUY if value_delta > 0 else OrderSide.SELL
            amount = INSTRUMENT.make_qty(abs(value_delta) / price)
            self.submit_order(self.order_factory.market(INSTRUMENT.id, side, amount))

    def on_order_filled(self, fill: OrderFilled) -> None:
        """Apply `fill` and its commission to the tracked balances."""
        amount = fill.last_qty.as_double() * (1 if fill.is_buy else -1)
        self.eth_balance += amount
        self.cash -= amount * fill.last_px.as_double() + fill.commission.as_double()
        self.trade_count += 1


def main() -> None:
    """Backtest the CSV file in `sys.argv[1]` and print the results as JSON."""
    frame = pd.read_csv(sys.argv[1], index_col=0, parse_dates=True)
    bars = BarDataWrangler(BAR_TYPE, INSTRUMENT).process(
        frame[["open", "high", "low", "close"]]
    )
    logging_config = LoggingConfig(bypass_logging=True)
    engine = BacktestEngine(
        BacktestEngineConfig(logging=logging_config, run_analysis=False)
    )
    engine.add_venue(
        INSTRUMENT.id.venue,
        oms_type=OmsType.NETTING,
        account_type=AccountType.CASH,
        starting_balances=[Money(CAPITAL, USDT), Money(0, ETH)],
    )
    engine.add_instrument(INSTRUMENT)
    engine.add_data(bars)
    strategy = RebalanceStrategy()
    engine.add_strategy(strategy)

    start_time = time.process_time()
    engine.run()
    result = {
        "cpu": time.process_time() - start_time,
        "bars": len(bars),
        "decisions": strategy.decision_count,
        "trades": strategy.trade_count,
        "equity": strategy.equity,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
