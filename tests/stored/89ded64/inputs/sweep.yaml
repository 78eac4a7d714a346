out: swept
parameters: {notebook: v2c, ids: [w1], model: "openai:scripted@http://model.invalid/v1"}
grid: {cot: [false, true]}
budget: {requests: 10}
report: none
