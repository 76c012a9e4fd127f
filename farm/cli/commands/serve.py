"""`farm serve`."""

import typer

from farm.cli import options, signals

app = typer.Typer()


@app.command()
def serve(db: options.Db = options.DEFAULT_DB, broker: options.Broker = options.DEFAULT_BROKER) -> None:
    """Run the coordinator. A second one on the same store stands by."""
    stop = signals.stop_on_signal()
    from farm.broker.celery_fleet import CeleryFleet
    from farm.broker.connection import Broker
    from farm.coordinator import service
    from farm.model.environment import lease_seconds
    from farm.store.connection import Store

    connection = Broker(broker)
    with Store(db, create=True) as store:
        connection.check(patience=lease_seconds())
        service.serve(store, CeleryFleet(connection), stop)
