unmapped: deny # or another tool could move money at no cost
tools:
  - name: refund
    class: refund
    resource: order:{order_id}
    cost: {argument: amount, unit: dollars}
    data: [customer]
