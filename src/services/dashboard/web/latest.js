// Of reads that overlap, only the one that was begun last may show its result.

export class Latest {
  #turn = 0;

  /**
   * @template T
   * @param {Promise<T>} reading
   * @param {(value: T) => void} show
   * @param {(error: unknown) => void} fail
   */
  take(reading, show, fail) {
    const turn = ++this.#turn;
    return reading.then((value) => {
      if (turn === this.#turn) show(value);
    }, (error) => {
      if (turn === this.#turn) fail(error);
    });
  }

  cancel() {
    this.#turn++;
  }
}
